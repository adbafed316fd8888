# Any program can be an agent. The prompt is its standard input, and what it prints is its final message.
case $TREADLE_STEP in
  add-french) echo "fr: Bonjour" >> greetings.txt ;;
  add-welsh) echo "cy: Helo" >> greetings.txt ;;
  *) echo "BAIL: this script knows only French and Welsh"; exit ;;
esac
echo "STATUS: PASS"
echo "NEXT_PROMPT_SAFE: yes"
