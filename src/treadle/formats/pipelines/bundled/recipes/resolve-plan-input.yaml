# The input `plan` (text, a file, `#N` or `owner/repo#N`) becomes plan.md, unless that is there.
stages:
  - name: resolve-plan-input
    type: exec
    in: {plan: "plan?"}
    out: {plan-document?: "{read:artifact://plan-uri.txt}"}
    options:
      cmds:
        - |
          uri=file://session/plan.md file={artifact_dir}/plan.md
          if [ -e {artifact_dir}/boss-spec.md ]; then
            : in a chain, the handoff has written it
          elif [[ {plan} =~ ^([[:alnum:]_.-]+/[[:alnum:]_.-]+)?#([0-9]+)$ ]]; then
            number=${BASH_REMATCH[2]}
            "$TREADLE_PYTHON" -P -m treadle.recipes plan-from-issue {plan} || exit
            if {{options.names_issue | default(false)}}; then uri=gh://issue/$number; fi
          elif [ -s "$file" ]; then
            : a launch command has written it
          elif [ -f {plan} ]; then
            cp -- {plan} "$file" || exit
          elif [ -n {plan} ]; then
            printf %s {plan} > "$file"
          fi
          printf %s "$uri" > {artifact_dir}/plan-uri.txt
