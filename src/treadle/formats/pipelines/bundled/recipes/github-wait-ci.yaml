required-prompt: true
stages:
  - name: ci-gate
    type: loop
    max-iterations: "{{options.max_iterations | default(3)}}"
    body:
      - name: poll
        type: exec
        in: {pr: "pr-number|pr|pr-url"}
        out: {status: file://session/status, bail: file://session/bail}
        options:
          every: "{{options.interval | default(30)}}"
          patience: "{{options.timeout | default(1200)}}"
          grace: "{{options.grace | default(60)}}"
          cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes wait-ci {pr} {every} {patience} {grace}']
      - name: fix
        type: agent
        in: {failure_output: file://session/ci-failure.txt}
        prompt: ["{{prompt}}"]
      - {type: git-commit, options: {message: "fix: make CI pass"}}
      - {name: push, type: github-push-to-pr-branch}
