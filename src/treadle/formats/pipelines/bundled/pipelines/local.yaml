description: plan, implement, review and check, on a local branch
inputs:
  sources:
    plan: {type: [filepath, string], optional: true}
    instructions: {type: string, optional: true}
  one_of: [plan, instructions]
stages:
  - {type: plan, prompt: [treadle:plan.md, treadle:bail_section.md]}
  - {type: implement, prompt: [treadle:code_style.md, treadle:implement_local.md, treadle:bail_section.md]}
  - {type: review-code, prompt: treadle:review/detail.md}
  - name: address-code
    type: agent
    in: {text: review-code}
    prompt: [treadle:code_style.md, treadle:address.md, treadle:bail_section.md]
  - {name: normalize, type: git-commit, options: {message: "fix: address the review"}}
  - type: project-checks
