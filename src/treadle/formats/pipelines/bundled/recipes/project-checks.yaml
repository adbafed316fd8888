# treadle runs the project's `verify` setting. An agent is called only to repair what fails.
stages:
  - name: verify
    type: agent
    verify_first: true
    prompt: ["{{prompt}}", treadle:repair.md, treadle:bail_section_fix.md]
  - {name: commit-repairs, type: git-commit, options: {message: "fix: make the checks pass"}}
