# An agent does the work, treadle checks it and has it repaired, and then it is committed.
stages:
  - name: implement
    type: agent
    verify: >-
      <FILL-IN a command that passes only once the work is done>
    prompt: |
      <FILL-IN what to do>

  - type: git-commit
    options:
      message: >-
        <FILL-IN the subject of the commit>
