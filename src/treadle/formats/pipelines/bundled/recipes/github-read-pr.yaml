stages:
  - name: read-pr
    type: exec
    in: {pr: pr.uri}
    out:
      pr-url: file://session/pr-url.txt
      pr-number: file://session/pr-number.txt
      pr-branch: file://session/pr-branch.txt
    options: {cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes read-pr {pr}']}
