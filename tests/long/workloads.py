"""Four plans for the fault suite, each with what must be true of it however it was disturbed."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

from harness import Project, eventually
from packets import Packet
from pipelines import Pipelines, stages

NOTES = "Mine, and never committed.\n"


def same(found, wanted):
    assert found == wanted, f"{found!r} is not {wanted!r}"


class Workload:
    #: How a run may end once nothing disturbs it.
    endings = (0,)

    def __init__(self, project, *command):
        self.project, self.command = project, [*command, "--agent", project.agent]
        self.repos = [project]
        #: For each step that was seen to have passed, how often its agent had been called by then.
        self.paid = {}
        project.commit()
        project.write("notes.txt", NOTES)

    def start(self, *flags, under=(), env=(), **streams):
        """The first start is a `run`, and so is any other until there is something to resume."""
        command = ["resume"] if self.journal("SELECT id FROM runs") else self.command
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        runner = subprocess.Popen(
            [*under, sys.executable, "-m", "treadle", *map(str, command), *flags],
            cwd=self.project.root,
            env=self.project.env | dict(env),
            start_new_session=True,
            bufsize=0,
            **quiet | streams,
        )
        self.project.started.append(runner)
        return runner

    def journal(self, query):
        """Read only, so that the next start finds the journal as the last one left it."""
        address = f"{(self.project.state / 'journal.db').as_uri()}?mode=ro"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as db:
            return db.execute(query).fetchall()
        return []

    def phase(self):
        """What the unfinished step that is furthest along was doing."""
        phases = {phase for (phase,) in self.journal("SELECT json_extract(progress, '$.phase') FROM steps")}
        return next(
            (one for one in ("landing", "checks", "judge", "agent") if one in phases), "between steps"
        )

    def check_so_far(self):
        """No step that had passed has been taken back, or run again."""
        passed = {name for (name,) in self.journal("SELECT id FROM steps WHERE state = 'passed'")}
        calls = {name: self.project.calls.count(name) for name in passed}
        same({name: calls.get(name) for name in self.paid}, self.paid)
        self.paid = calls
        same(self.project.read("notes.txt"), NOTES)

    def check_nothing_runs(self):
        eventually(lambda: not self.project.processes())

    def check_end(self, run):
        assert run.code in self.endings, run.text
        self.check_so_far()
        self.check_nothing_runs()
        same(self.journal("PRAGMA integrity_check"), [("ok",)])
        same(len(self.journal("SELECT id FROM runs")), 1)
        same(self.journal("SELECT step FROM attempts WHERE state = 'running'"), [])
        same(self.journal("SELECT step FROM landings GROUP BY step HAVING count(*) > 1"), [])
        same([path.name for path in self.project.outside.glob("broken-*")], [])
        same(self.project.dirt, ["?? notes.txt"])
        for repo in self.repos:
            repo.git("fsck", "--no-dangling")
        self.check_work(run)


def once(name):
    """Shell code for an agent: it must not be called once its step is on the branch."""
    return (
        f'git log main --format=%B | grep -qx "Treadle-Step: {name}" && touch "$OUT/broken-{name}-ran-again"'
    )


class Slices(Workload):
    """One after another. Agents leave processes behind or commit, and checks write files."""

    def __init__(self, base, tools, dice):
        project = Project(base, tools, "my repo")
        self.names = [f"s{number}" for number in range(12)]
        for number, name in enumerate(self.names):
            checked, repaired, commits = (dice.random() < share for share in (0.6, 0.3, 0.25))
            does = f"""
                {once(name)}
                set -e
                (sleep 100 &)
                {"[ $TREADLE_ATTEMPT = 1 ] && echo bad > " + name + ".txt ||" if checked and repaired else ""} echo {name} > {name}.txt
                {f"git add {name}.txt; git commit -qm agent --allow-empty" if commits else ""}
            """
            keys = (
                {"verify": f"touch junk; echo junk >> README.md; grep -qx {name} {name}.txt"}
                if checked
                else {}
            )
            project.step(f"{number + 1}-{name}", does, allowed_paths=[f"{name}.txt"], **keys)
        if dice.random() < 0.5:
            project.config(verify="touch junk-before")  # which also runs before the first step
        super().__init__(project, "run", "plan")

    def check_work(self, run):
        project = self.project
        same(run.states, ["passed"] * len(self.names))
        same(project.landed(), self.names)
        commits = project.git("rev-list", "--reverse", "HEAD").split()[2:]
        same([step["commits"] for step in run.json["steps"]], [[commit] for commit in commits])
        for name, commit in zip(self.names, commits, strict=True):
            same((project.files(commit), project.read(f"{name}.txt")), ([f"{name}.txt"], f"{name}\n"))


class Lanes(Workload):
    """A random graph, side by side. Some steps need a repair, some collide, and some never pass."""

    endings = (0, 1)

    def __init__(self, base, tools, dice):
        project = Project(base, tools, "my repo")
        names = [f"s{number}" for number in range(9)]
        self.needs, self.doomed = {}, set()
        for number, name in enumerate(names):
            needs = self.needs[name] = dice.sample(names[:number], min(number, dice.choice([0, 0, 1, 2])))
            # A step may insist that another has not landed, so some pairs pass alone and fail together.
            rival = f" && test ! -f {dice.choice(names)}x.txt"
            fate = dice.choice(["passes"] * 4 + ["repaired", "collides", "fails"])
            self.doomed |= {name} if fate == "fails" else set()
            does = f"""
                for need in {" ".join(needs)}; do test -f $need.txt || touch "$OUT/broken-{name}-too-early"; done
                {once(name)}
                set -e
                sleep {dice.uniform(0, 0.1):.2f}
                echo {"bad" if fate == "fails" else "ok"} > {name}.txt
                printf %99999s . > {name}.big
                {f"touch {name}x.txt; [ $TREADLE_ATTEMPT = 1 ] || rm {name}x.txt" if fate != "passes" else ""}
                {f"echo {name} > shared.txt" if fate == "collides" else ""}
                {f"[ $TREADLE_ATTEMPT != 1 ] || echo bad > {name}.txt" if fate == "repaired" else ""}
            """
            project.step(
                f"{number + 1}-{name}",
                does,
                depends_on=needs,
                verify=f"grep -q ok {name}.txt && grep -qF . {name}.big{rival}",
            )
        super().__init__(project, "run", "plan", "-j", dice.randint(2, 4), "--keep-going")

    def check_work(self, run):
        project, steps = self.project, run.json["steps"]
        landed = project.landed()
        same(sorted(landed), [step["id"] for step in steps if step["state"] == "passed"])
        same(project.git("rev-list", "--count", "HEAD"), str(2 + len(landed)))
        assert all(need in landed[:at] for at, name in enumerate(landed) for need in self.needs[name]), landed
        same([len(project.read(f"{name}.big")) for name in landed], [99999] * len(landed))
        assert self.doomed.isdisjoint(landed), landed
        for step in steps:
            if step["state"] == "failed":
                assert step["attempts"][-1]["failure"] in ("checks", "conflict"), step
                assert step["ref"] in project.kept(), step
            elif step["state"] != "passed":
                assert step["state"] == "skipped" and not {*self.needs[step["id"]]} <= {*landed}, step
        if landed:
            rechecked = json.loads(project.treadle("audit", "--recheck", "--json").out)
            same([one["recheck"] for one in rechecked if one["step"]], ["passed"] * len(landed))


class TwoRepositories(Workload):
    """A packet whose prompts commit in one repository, the other, or both."""

    def __init__(self, base, tools, dice):
        packet = Packet(Project(base, tools, "my repo"))
        both = ["site", "data"]
        self.targets = {f"{n:02}": dice.choice([both, both, both[:1], both[1:]]) for n in range(1, 9)}
        folders = {"site": '"$OUT/my repo"', "data": '"$OUT/data"'}
        for name, targets in self.targets.items():
            writes = "; ".join(f"echo {name} > {folders[target]}/{name}.txt" for target in targets)
            checks = [
                f"touch {folders[target]}/junk; grep -qx {name} {folders[target]}/{name}.txt"
                for target in targets
            ]
            keys = {"verify": {"commands": checks}} if dice.random() < 0.6 else {}
            packet.prompt(
                name,
                does=f"{once(name) if len(targets) == 1 else ''}\nset -e; {writes}",
                targets=targets,
                **keys,
            )
        super().__init__(packet.site, "run", packet.folder)
        self.repos.append(packet.data)

    def check_work(self, run):
        same(run.states, ["passed"] * len(self.targets))
        for target, repo, before in zip(("site", "data"), self.repos, (2, 1), strict=True):
            names = [name for name, targets in self.targets.items() if target in targets]
            commits = repo.git("rev-list", "--reverse", "HEAD").split()[before:]
            same(repo.landed(), names)
            for name, commit in zip(names, commits, strict=True):
                same((repo.files(commit), repo.read(f"{name}.txt")), ([f"{name}.txt"], f"{name}\n"))
                assert commit in run.step(name)["commits"], run.step(name)
        same(self.repos[1].dirt, [])


class Pipeline(Workload):
    """A loop, with a commit and a parallel group in each pass."""

    STAGES = """
        stages:
          - {name: first, type: agent, out: {note: file://session/note}, prompt: "Begin.\\n"}
          - name: grow
            type: loop
            max-iterations: 6
            body:
              - {name: test, type: exec, out: {status: file://session/s}, options: {cmds: [test -e grown-3]}}
              - type: sequence
                body:
                  - {name: fix, type: agent, prompt: "{loop_iteration}\\n", verify: ls grown-*}
                  - {type: git-commit}
              - name: looks
                parallel:
                  - &look {name: a, type: agent, in: {n: note}, out: {seen: file://session/seen}, prompt: "{n}\\n"}
                  - {<<: *look, name: b}
          - {name: last, type: exec, in: {a: seen/a, b: seen/b}, options: {cmds: ['echo {a} {b} > "$OUT/notes"']}}
    """

    def __init__(self, base, tools, dice):
        pipes = Pipelines(base, tools)
        pipes.stage("first", 'echo note > "$A/note"')
        pipes.stage("fix", 'touch grown-$(head -n 1 "$OUT/prompt-fix")')
        for name in "ab":
            pipes.stage(name, f'printf %s "$TREADLE_STEP" > "$A/seen" && touch code-{name}')
        pipes.pipeline(self.STAGES)
        super().__init__(pipes, "run", "p", "--id=k")

    def check_work(self, run):
        pipes = self.project
        same(pipes.noted(), ["grow/3/looks/a", "grow/3/looks/b"])
        same(list(stages(run).values()), ["passed"] * (1 + 3 * 5 + 1 + 1))
        commits = pipes.git("rev-list", "--reverse", "main..treadle/k").split()
        same([pipes.files(commit) for commit in commits], [["grown-1"], ["grown-2"], ["grown-3"]])
        assert len([ref for ref in pipes.kept() if "rescued" in ref]) >= 6, pipes.kept()
        same(len(pipes.git("worktree", "list").splitlines()), 2)


WORKLOADS = {"slices": Slices, "lanes": Lanes, "packet": TwoRepositories, "pipeline": Pipeline}
