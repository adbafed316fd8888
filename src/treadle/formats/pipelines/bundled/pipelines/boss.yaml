description: split a large plan into a chain of gh runs, and merge each
github_integration: true
inputs:
  sources:
    plan: {type: [filepath, string], optional: true}
    instructions: {type: string, optional: true}
  one_of: [plan, instructions]
stages:
  - {type: plan, prompt: [treadle:plan.md, treadle:bail_section.md]}
  - name: chain
    type: loop
    max-iterations: 100
    body:
      - type: handoff
      - {type: child, in: {plan: file://session/plan.md}, options: {pipeline: gh}}
  - {name: review-chain, type: review-code, prompt: treadle:review/chain.md}
  - name: address-chain
    type: agent
    in: {text: review-chain}
    prompt: [treadle:code_style.md, treadle:address.md, treadle:bail_section.md]
  - {name: normalize, type: git-commit, options: {message: "fix: address the review of the chain"}}
  - type: project-checks
