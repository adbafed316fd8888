agent: "cmd:sh agent.sh"
verify: "! grep -v '^[a-z][a-z]: ' greetings.txt"
