"""A real Temporal dev server on loopback, a bare repository for a remote, and workers with homes of their own."""

import json
import random
import signal
import socket
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress

from harness import eventually, script

NAMESPACES = [f"test-{number}" for number in range(50)]
#: For a test in which a worker dies. One that is only starved of the processor must not be taken for dead.
PATIENCE = "20s"


def free_port():
    """One below those that the system hands out, so that no connection takes it while the server is down."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(20_000, 32_000))) as free:
            return free.getsockname()[1]


class Server:
    def __init__(self, program, folder):
        self.program, self.folder, self.port = program, folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        #: One for each test, so that no test's worker can take another's job.
        self.namespaces = iter(NAMESPACES)
        self.process = None

    def start(self):
        eventually(self._is_up, 300)

    def _is_up(self):
        """It picks more ports for itself, and exits if it loses one. So it is started until it stays."""
        if not self.process or self.process.poll() is not None:
            argv = [
                self.program,
                "server",
                "start-dev",
                "--headless",
                "--ip=127.0.0.1",
                f"--port={self.port}",
            ]
            argv += ["--db-filename", "state.db", *(f"--namespace={name}" for name in NAMESPACES)]
            with (self.folder / "log").open("ab") as log:
                env = {"HOME": str(self.folder)}
                self.process = subprocess.Popen(argv, cwd=self.folder, env=env, stdout=log, stderr=log)
        return self.ask("operator", "cluster", "health").returncode == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, *args):
        argv = [self.program, *args, "--address", self.address]
        return subprocess.run(argv, env={"HOME": str(self.folder)}, capture_output=True, text=True)

    def has_seen(self, text):
        """As it is, or in base64 as logs travel."""
        stored = b"".join(path.read_bytes() for path in self.folder.glob("state.db*"))
        encoded = (b64encode(text[skip:].encode())[:-4] for skip in range(3))
        return any(form in stored for form in (text.encode(), *encoded))


class Farm:
    def __init__(self, project, server):
        self.project, self.server, self.workers = project, server, {}
        self.remote = project.outside / "the remote.git"
        project.git("init", "--bare", "--template=", str(self.remote))
        project.git("remote", "add", "origin", str(self.remote))
        project.env["TEMPORAL_NAMESPACE"] = next(server.namespaces)
        self.flags = ["--cluster", server.address, "--remote", "origin"]

    def worker(self, name, *args, **env):
        (home := self.project.outside / name).mkdir(exist_ok=True)
        env = self.project.env | {"HOME": str(home), "TREADLE_HOME": str(home / "state")} | env
        argv = [sys.executable, "-m", "treadle", "serve", "--cluster", self.server.address]
        argv += ["--name", name, *args]
        with (home / "log").open("wb") as log:
            self.workers[name] = subprocess.Popen(
                argv, cwd=home, env=env, stdout=log, stderr=log, start_new_session=True
            )
        eventually(lambda: " serves " in self.said(name) or self.workers[name].poll() is not None, 120)
        assert self.workers[name].poll() is None, self.said(name)
        return self.workers[name]

    def said(self, name):
        return (self.project.outside / name / "log").read_text()

    def run(self, *args, **more):
        return self.project.run(*self.flags, *args, **more)

    def launch(self, *args, **env):
        return self.project.launch(*self.flags, *args, **env)

    def refs(self):
        return self.project.git("--git-dir", str(self.remote), "for-each-ref", "--format=%(refname)").split()

    def sent(self):
        """The content of every object on the remote."""
        return self.project.git("--git-dir", str(self.remote), "cat-file", "--batch-all-objects", "--batch")

    def claude(self):
        """A stand-in that reports 100 tokens, does what the step `does`, and then reports 1,000 in all."""
        usage = {"input_tokens": 100, "output_tokens": 0}
        events = {
            "start": [
                {"type": "system", "subtype": "init", "session_id": "talk", "model": "fake"},
                {
                    "type": "assistant",
                    "message": {"id": "m", "usage": usage, "content": [{"type": "text", "text": "On it."}]},
                },
            ],
            "end": [
                {
                    "type": "result",
                    "result": "STATUS: PASS\nNEXT_PROMPT_SAFE: yes",
                    "usage": usage | {"input_tokens": 1000},
                }
            ],
        }
        for name, lines in events.items():
            (self.project.outside / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
        body = """
            [ "$1" = --help ] && exec echo stream-json --permission-mode --model --resume --settings --input-format
            echo "$TREADLE_STEP" >> "$OUT/calls"; head -1 >> "$OUT/prompts"
            cat "$OUT/start"; "$OUT/does/$TREADLE_STEP" >&2; cat "$OUT/end"
        """
        script(self.project.bin / "claude", body)
        self.project.env |= {"IS_SANDBOX": "1", "TREADLE_SANDBOX": "danger-full-access"}
        return ["--agent", "claude"]

    def close(self):
        for worker in self.workers.values():
            worker.send_signal(signal.SIGCONT)
            worker.terminate()
        try:
            for worker in self.workers.values():
                worker.wait(60)
        finally:
            for worker in self.workers.values():
                worker.kill()
        crashes = [path.read_text() for path in self.project.outside.glob("*/state/serve/*/crash-*")]
        assert not crashes, crashes[0]
