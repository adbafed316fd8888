# Two reviews of the pull request, and the answers to them.
stages:
  - type: github-request-copilot-review
  - name: review
    type: agent
    network: true
    in: {pr: pr-url}
    prompt: [treadle:review/detail.md, treadle:github_review_pull_request.md, treadle:bail_section.md]
  - type: github-wait-copilot
  - name: address
    type: agent
    network: true
    in: {pr: pr-url}
    prompt: [treadle:code_style.md, treadle:github_address_pull_request_reviews.md, treadle:bail_section.md]
  - {name: commit-answers, type: git-commit, options: {message: "fix: address the reviews"}}
  - {name: verify-answers, type: project-checks}
  - {name: push-answers, type: github-push-to-pr-branch}
