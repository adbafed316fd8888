# An agent does the work. Then the check runs, and an agent mends what it finds, until it passes.
stages:
  - name: implement
    type: agent
    prompt: |
      <FILL-IN what to do>

  - name: verify
    type: loop
    max-iterations: 3
    body:
      - name: check
        type: exec
        out: {status: file://session/status}
        options:
          cmds:
            - <FILL-IN a command that passes only once the work is done>
      - name: mend
        type: agent
        prompt: |
          A check has failed. Its output is in {artifact_dir}/exec-check.log.
          Fix the cause, and do not weaken the check.

  - name: commit
    type: exec
    options:
      cmds:
        - git add --all
        - git diff --cached --quiet || git commit --message "<FILL-IN the subject of the commit>"
