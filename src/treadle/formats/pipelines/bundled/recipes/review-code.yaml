stages:
  - name: review-code
    type: agent
    in: {plan: "artifact://plan.md|plan-document?"}
    out: {"{name}": "file://session/{name}-{model}.md"}
    prompt:
      - "{{prompt}}"
      - treadle:review/recipe.md
      - |
        # The plan that the change was meant to carry out

        {plan}
