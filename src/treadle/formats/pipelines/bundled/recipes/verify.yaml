required-prompt: true
required-options: [cmds]
newer-options: {timeout: 900}
stages:
  - name: verify
    type: loop
    max-iterations: "{{options.max_iterations | default(options.max_attempts) | default(3)}}"
    body:
      - name: cmd
        type: exec
        out: {status: file://session/status}
        options: {cmds: ["{{options.cmds}}"], timeout: "{{options.timeout}}"}
      - name: evidence
        type: exec
        in: {base: base_sha}
        options:
          cmds:
            - tail -c 30000 {artifact_dir}/exec-cmd.log > {artifact_dir}/verify-output.txt
            - git diff {base} | head -c 60000 > {artifact_dir}/verify-diff.txt
      - name: fix
        type: agent
        in: {verify_output: file://session/verify-output.txt, diff_text: file://session/verify-diff.txt}
        prompt: ["{{prompt}}"]
      - {type: git-commit, options: {message: "fix: make the checks pass"}}
