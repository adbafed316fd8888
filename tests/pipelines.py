"""Running pipelines with a scripted agent."""

from pathlib import Path
from textwrap import dedent

from harness import Project, script


class Pipelines(Project):
    """The agent runs what `stage` has been given for the stage's name, and otherwise does nothing."""

    def __init__(self, base, tools):
        super().__init__(base, tools, "my repo")
        code = """
            echo "$TREADLE_STEP" >> "$OUT/calls"
            cat > "$OUT/prompt-$TREADLE_STAGE"
            export A="$GREMLINS_ARTIFACT_DIR"
            [ ! -e "$OUT/does/$TREADLE_STAGE" ] || exec "$OUT/does/$TREADLE_STAGE"
        """
        script(self.bin / "agent", code)

    def stage(self, name, code):
        script(self.outside / "does" / name, code)

    def pipeline(self, text, name="p"):
        return self.write(f".gremlins/{name}.yaml", dedent(text))

    def go(self, text=None, *args, code=0, **env):
        if text:
            self.pipeline(text)
        return self.treadle(
            "run", ".gremlins/p.yaml", "--agent", "cmd:agent", "--json", *args, code=code, **env
        )

    def resume(self, *args, code=0):
        return self.treadle("resume", "--json", *args, code=code)

    def sent(self, name):
        return (self.outside / f"prompt-{name}").read_text()

    def noted(self, name="notes"):
        path = self.outside / name
        return path.read_text().split() if path.exists() else []

    def artifact(self, run, name):
        return Path(self.state, "runs", run.json["id"], "artifacts", name).read_text()


def stages(run):
    return {step["id"]: step["state"] for step in run.json["steps"]}
