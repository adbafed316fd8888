required-prompt: true
stages:
  - name: implement
    type: agent
    in: {plan: "artifact://plan.md|plan-document|plan", spec: "spec?"}
    prompt: ["{{prompt}}"]
  - type: git-commit
  - name: require-impl-progress
    type: exec
    in: {base: base_sha}
    options:
      cmds:
        - |
          git merge-base --is-ancestor {base} HEAD && [ "$(git rev-parse HEAD)" != {base} ] && exit
          echo "nothing was implemented: HEAD is not ahead of the run's base. To ask again: resume --redo STAGE"
          exit 1
