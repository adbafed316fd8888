"""Tab, pressed in each real shell."""

import os
import pty
import select
import shutil
import subprocess

import pytest
from harness import eventually, script

SHELLS = {
    "bash": (["--norc"], 'eval "$(treadle completion bash)"'),
    "zsh": (["-f"], "autoload compinit; compinit -u -D; source <(treadle completion zsh)"),
    "fish": (["--no-config"], "treadle completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_values_and_paths(project, shell):
    flags, setup = SHELLS[shell]
    project.write("my list.md", "")
    noting = f'test "$1" = completion && exec {shutil.which("treadle", path=project.env["PATH"])} "$@"'
    script(
        project.bin / "treadle", f'{noting}\nprintf "%s|" "$@" > "$OUT/typing"; mv "$OUT/typing" "$OUT/typed"'
    )
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [shutil.which(shell), *flags, "-i"],
        cwd=project.root,
        env=project.env | {"TERM": "dumb"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        preexec_fn=lambda: os.login_tty(0),
    )

    def enter(line, made):
        def done():
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 65536)
            return (project.outside / made).exists()

        os.write(ours, f"{line}\n".encode())
        eventually(done, 90)

    try:
        enter(f"{setup}; touch $OUT/ready", "ready")
        enter("treadle valid\t--read\tw\tmy\t", "typed")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert (project.outside / "typed").read_text() == "validate|--read-as|work-order|my list.md|"
