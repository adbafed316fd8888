required-prompt: true
stages:
  - {type: plan, prompt: ["{{prompt}}"], options: {names_issue: true}}
  - name: publish-as-issue
    type: exec
    in: {title: "description?The plan"}
    out: {plan-issue-number: file://session/plan-issue-number.txt}
    options: {cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes publish {title}']}
