stages:
  - name: wait-copilot
    type: exec
    in: {pr: "pr-number|pr"}
    out: {bail: file://session/bail}
    options:
      polls: "{{options.max_iterations | default(40)}}"
      every: "{{options.interval | default(20)}}"
      cmds: ['"$TREADLE_PYTHON" -P -m treadle.recipes wait-copilot {pr} {repo} {polls} {every}']
