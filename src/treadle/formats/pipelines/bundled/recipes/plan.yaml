required-prompt: true
stages:
  - {type: resolve-plan-input, options: {names_issue: "{{options.names_issue}}"}}
  - name: plan
    type: agent
    skip_if_exists: plan-document
    in: {instructions: "artifact://instructions.md|instructions?", spec: "spec?"}
    out: {plan-document: file://session/plan.md}
    prompt: ["{{prompt}}"]
  - name: update-description
    type: exec
    out: {description?: file://session/description.txt}
    options:
      cmds:
        - sed -n 's/^# *\([^#].*\)/\1/p' {artifact_dir}/plan.md | head -n 1 | tr -d '\r\n' > {artifact_dir}/description.txt
