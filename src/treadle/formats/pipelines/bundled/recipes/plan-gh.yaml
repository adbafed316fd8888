required-prompt: true
stages:
  - {type: plan, prompt: ["{{prompt}}"], options: {names_issue: true}}
  - name: publish-as-issue
    type: exec
    in: {title: "description?The plan"}
    out: {plan-issue-number: file://session/plan-issue-number.txt}
    options:
      cmds:
        - |
          [ -s {artifact_dir}/plan-issue-number.txt ] && exit
          url=$(gh issue create --body-file {artifact_dir}/plan.md --title {title}) || exit
          echo "$url"
          printf '#%s' "${url##*/}" > {artifact_dir}/plan-issue.txt
          printf %s "${url##*/}" > {artifact_dir}/plan-issue-number.txt
