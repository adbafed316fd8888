stages:
  - name: compose-pr
    type: agent
    out: {pr-title: file://session/pr-title.txt, pr-body: file://session/pr-body.md}
    prompt: ["{{prompt}}", treadle:github_open_pull_request.md]
  - name: push-and-open
    type: exec
    out:
      pr-url: file://session/pr-url.txt
      pr-number: file://session/pr-number.txt
      pr-branch: file://session/pr-branch.txt
      pr: "gh://pr/{read:pr-number}"
    options: {cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes open-pr {base_ref} {loop_iter} {loop_iteration}']}
