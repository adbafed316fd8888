# A command finds the typos, an agent mends them, and the result is checked and committed.
default_client: "cmd:sh agent.sh"
stages:
  - name: find
    type: exec
    out: {found: file://session/found.txt}
    options:
      cmds: ["grep -nw teh story.txt > {artifact_dir}/found.txt"]

  - name: mend
    type: agent
    in: {found: found}
    allowed_paths: [story.txt]
    verify: "! grep -w teh story.txt"
    prompt: |
      Mend the typo in these lines of story.txt:

      {found}

  - type: git-commit
    options: {message: "docs: mend the typos"}
