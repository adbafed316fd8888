# It stands in for a coding agent, and knows one typo.
mended=$(sed 's/teh/the/g' story.txt)
echo "$mended" > story.txt
echo "Mended."
