stages:
  - name: request-copilot-review
    type: exec
    in: {pr: "pr-number|pr"}
    options: {cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes request-copilot {pr} {repo}']}
