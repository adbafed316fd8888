stages:
  - name: push-to-pr-branch
    type: exec
    in: {pr: "pr-number|pr?", branch: "pr-branch|artifact://pr-branch.txt?"}
    options: {cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes push {pr} {branch}']}
