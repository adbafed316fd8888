description: from an issue to a reviewed pull request with green CI
github_integration: true
base_ref: treadle:default
inputs:
  sources:
    plan: {type: [filepath, string], optional: true}
    instructions: {type: string, optional: true}
  one_of: [plan, instructions]
stages:
  - {type: plan-gh, prompt: [treadle:plan_gh.md, treadle:bail_section.md]}
  - {type: implement, prompt: [treadle:code_style.md, treadle:implement_gh.md, treadle:bail_section.md]}
  - {name: normalize, type: git-commit}
  - type: project-checks
  - {name: open-pr, type: github-open-pr}
  - type: github-review-round
  - {type: github-wait-ci, prompt: [treadle:code_style.md, treadle:ci_fix.md, treadle:bail_section_fix.md]}
