stages:
  - name: handoff
    type: sequence
    body:
      - type: resolve-plan-input
      - name: prepare
        type: exec
        options:
          cmds:
            - |
              set -e
              dir={artifact_dir}
              if [ -s "$dir/pr-number.txt" ]; then  # so that the next pull request stacks on the last
                git fetch --quiet origin "refs/heads/$(cat "$dir/pr-branch.txt")"
                git checkout --quiet --detach FETCH_HEAD
              fi
              if [ ! -e "$dir/boss-spec.md" ]; then
                [ -s "$dir/plan.md" ] || { echo "the chain has no goal: give --plan, or put a plan stage before it"; exit 1; }
                cp "$dir/plan.md" "$dir/rolling-plan.md"
                cp "$dir/plan.md" "$dir/boss-spec.md"
              fi
              rm -f "$dir/signal.json" "$dir/child-plan.md"
              { printf '# The whole goal\n\n'; cat "$dir/boss-spec.md"; } > "$dir/spec-section.md"
      - name: handoff
        type: agent
        in: {spec_section: file://session/spec-section.md, plan_text: file://session/rolling-plan.md}
        options: {idle_timeout: 3600}
        prompt: ["{{prompt}}", treadle:handoff.md]
      - name: translate-signal
        type: exec
        out: {status: file://session/status}
        bind: {done?: "artifact://{loop_iter}/done", bail?: "artifact://{loop_iter}/bail"}
        options: {cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes signal {done} {bail}']}
      - name: sanitize
        type: agent
        skip_if_exists: "artifact://{loop_iter}/done"
        prompt: treadle:handoff_sanitize.md
      - name: keep-rolling-plan
        type: exec
        skip_if_exists: "artifact://{loop_iter}/done"
        options:
          cmds:
            - grep -qs '[^[:space:]]' {artifact_dir}/rolling-plan.md || cp {artifact_dir}/rolling-plan.before.md {artifact_dir}/rolling-plan.md
