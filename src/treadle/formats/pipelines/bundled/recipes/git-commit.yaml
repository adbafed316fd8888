# Commits all that is loose, but for tool caches and what `copy` and `setup` have put in the worktree.
stages:
  - name: git-commit
    type: exec
    in: {title: "description?carry out the plan"}
    options:
      cmds:
        - |
          commit() {
            git -c core.excludesFile="$(git rev-parse --git-dir)/treadle/excludes" add --all || exit
            git diff --cached --quiet || git commit --quiet --message "{{options.message | default(feat: {title})}}"
          }
          commit || commit  # a hook that formats refuses the first time
