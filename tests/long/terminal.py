"""A terminal to type into: tmux, on a socket of its own."""

import shlex
import shutil
import subprocess
import tempfile

from harness import eventually


class Terminal:
    def __init__(self, project):
        self.project = project
        self.folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        self.argv = [shutil.which("tmux"), "-u", "-f", "/dev/null", "-S", f"{self.folder.name}/socket"]

    def tmux(self, *args, check=True):
        env = self.project.env | {"SHELL": "/bin/sh"}
        return subprocess.run(
            [*self.argv, *map(str, args)], env=env, check=check, capture_output=True, text=True
        ).stdout

    def open(self, *args, size=(80, 24)):
        command = f'treadle {shlex.join(args)}; echo "exit $?"; cat'
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", self.project.root, command)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, *texts):
        def showing():
            screen = self.screen
            return all(text in screen for text in texts) and screen

        try:
            return eventually(showing, 120)
        except AssertionError:
            raise AssertionError(f"{texts} are not all in:\n{self.screen}") from None

    def close(self):
        self.tmux("kill-server", check=False)
        self.folder.cleanup()
