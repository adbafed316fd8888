"""What is timed at two sizes: the projects, and the commands and calls for each."""

from functools import partial

from figures import Row
from growth import Act, growth
from inputs import INSTANT_AGENT, SLEEPING_AGENT, UNTIL_ASLEEP, agent, packet, pipeline, slices, task_list
from output import SOURCES, WAS_CUT
from project import Project, write
from stored import stored_runs

ALL_BEDS = (
    "test $(git log {} --format= --name-only --diff-filter=A -- 'beds/[!.]*' | sort -u | wc -l) = {{size}}"
)
COMMITTED, LANDED = ALL_BEDS.format("--branches"), ALL_BEDS.format("main")

RUN = Act("run {plan}", "run('{plan}', embedded=False)", "passed", COMMITTED)
REPORT = Act("report -o ~/report.html", then='grep -q {last} "$HOME/report.html"')
REMOVE = Act("rm --force", "remove(force=True)", then="! treadle status")
LOOKING = [
    Act("status", "status()", "{last}"),
    Act("status --json", shows="{last}"),
    Act("list", "list_runs()", "plan"),
    Act("watch --once", "health()", "runner="),
    REPORT,
    Act("report --markdown", shows="steps passed"),
]
VALIDATING = [Act("validate {plan}", shows="is valid"), Act(None, "validate('{plan}')", "{last}")]
READING = [
    Act("plan {plan}", "load('{plan}')", "{last}"),
    Act("plan {plan} --graph", shows="{last}"),
    Act("plan {plan} --json", shows="{last}"),
    Act(None, "review('{plan}')", "{last}"),
    *VALIDATING,
    Act("run {plan} --dry-run", shows="{last}"),
]
#: The agent of the first step sleeps meanwhile.
STEERING = [
    Act("run {plan} --detach", "detach('{plan}')", then=UNTIL_ASLEEP),
    *LOOKING,
    Act("steer Hurry", "steer(None, 'Hurry')", then=UNTIL_ASLEEP),
    Act("stop", "stop()", "stopped"),
    Act(
        "amend {last} --add-file x --reason r",
        "amend(None, '{last}', add_file=['x'], reason='r')",
        "files_exist",
    ),
    Act(None, "contract(None, '{last}')", "files_exist: x"),
    Act("resume --detach", "detach()", then=f"{UNTIL_ASLEEP} && treadle stop"),
    REMOVE,
]
FINISHED = [
    *LOOKING,
    Act("events", "events()", "{last}"),
    Act("logs", "logs()", "STATUS: PASS"),
    Act("diff", "diff()", "beds/{last}"),
    Act("close", "close()", then="! treadle list | grep passed"),
    REMOVE,
]
#: It leaves a list's ticked items out.
VERIFY = Act("verify {plan}", "verify('{plan}')", "{last}")
#: A pipeline makes its own commits, and a finished one is not gone on with.
PROVING = [
    Act("resume", "resume()", "passed"),
    Act("audit", "audit()", "{last}"),
    Act("audit --recheck", "audit(recheck=True)", "{last}"),
]
LANDING = [
    Act(
        "run {plan} --worktree -j 4", "arun('{plan}', embedded=False, worktree=True, jobs=4)", then=COMMITTED
    ),
    Act("land", "land()", then=LANDED),
    Act("clean --force", "clean(force=True)", then="test $(git worktree list | wc -l) = 1"),
]
PACKET = [
    Act("packet lint {plan}", shows="0 errors"),
    Act("checklist sync {plan}", "sync_checklists('{plan}')", then="test -s plan/prompts/{last}*list.md"),
    Act("prompt new 99999 --packet {plan}", "new_prompt('99999', '{plan}')", then="rm plan/prompts/99999*"),
]
ARTIFACTS = Act("artifacts", "artifacts()", "base_sha")
WAITING = "treadle run plan --fresh; test $? = 3"
ANSWERING = [
    Act("run plan", "stream('plan')", "waiting", code=3),
    Act("approve", "approve()", "approved", WAITING),
    Act("reject", "reject()", "rejected"),
    Act("ack", "ack()", then="treadle status --json | grep -q landed"),
    Act("skip", "skip()", then="treadle status --json | grep -q abandoned"),
]
LIST = Act("list", "list_runs()", "r00001")
STORED = [
    Act("status", "status()", "bed-5"),
    Act("status r00001", "status('r00001')", "bed-5"),
    LIST,
    Act("list --json", shows="r00001"),
    Act("list --plan plan", "list_runs(plan='plan')", "r00001"),
    Act("fleet", "fleet()", "r00001"),
    Act("watch --once", "health()", "runner="),
    Act("events", "events()", "bed-5"),
    Act("events --global", "events(everywhere=True)", "r00001"),
    Act("logs", "logs()", "STATUS: PASS"),
    Act("diff", "diff()", "beds/bed-5"),
    Act("audit", "audit()", "bed-5"),
    REPORT,
    Act("reconcile", shows="No run is stale"),
    Act("run plan", "run('plan')", "passed"),
    Act("rm r00002", "remove('r00002')", then="! treadle status r00002"),
    Act("close r00003", "close('r00003')", then="! treadle list | grep r00003"),
    Act("prune --dry-run", shows="Would prune"),
    Act("clean --state", "clean(forget=True)", then="! treadle status r00001"),
]
CHANGING = [
    LANDING[0],
    Act("diff", "diff()", "beds/{size}"),
    Act("diff --stat", "diff(stat=True)", "beds/{size}"),
    REPORT,
    Act("audit --recheck treadle/$(ls $TREADLE_HOME/runs)", shows="{last}"),
    *LANDING[1:],
]
REPOSITORY = [
    Act("discover --dry-run", "discover(dry_run=True)", "make test"),
    Act("workspace plan ../w.yaml", "plan_workspace('../w.yaml')", "repos/site"),
    Act("workspace prepare ../w.yaml", "prepare_workspace('../w.yaml')", then="test -d ../w/repos/site/src"),
    Act("workspace doctor ../w.yaml", "check_workspace('../w.yaml')", "is clean"),
    *VALIDATING,
    Act("run plan", "run('plan', embedded=False)", "passed", "git cat-file -e main:beds/{last}"),
    VERIFY,
    *PROVING,
]
FLOODING = [
    Act("run {plan} 2> /dev/null", RUN.call, "passed", WAS_CUT),
    Act("logs", shows="a line of output"),
    Act("report -o ~/report.html", then='test -s "$HOME/report.html"'),
]
WORKSPACE = """schema: prompt_runner.workspace/v1
id: garden
repositories: {site: {remote: repo, source: repo}}
packet: {repo: site, path: plan}
operator: {workspace_root: "HOME/w"}
"""


def planned(folder, size, make, agent=INSTANT_AGENT):
    plan = make(size)
    return Project(folder, plan.files, agent), {"plan": plan.path, "last": plan.last}


def needing_approval(size):
    plan, first = slices(size), "plan/1-implement-bed-1.md"
    return plan._replace(files=plan.files | {first: plan.files[first].replace("id:", "approve: true\nid:")})


def many_changes(folder, size):
    files = {
        "beds/.keep": "",
        "plan/1-dig.md": "---\nallowed_paths: [beds/**]\nverify: ls beds/1\n---\nDig.\n",
    }
    project = Project(folder, files, agent(f"for n in $(seq {size}); do echo $n > beds/$n; done"))
    return project, {"plan": "plan", "last": "1-dig"}


def many_files(folder, size):
    plan = packet(5)
    project = Project(folder, plan.files | {"Makefile": "test:\n\ttrue\n"}, files=size)
    write(folder, {"w.yaml": WORKSPACE.replace("HOME", str(folder))})
    return project, {"plan": plan.path, "last": plan.last}


def many_runs(folder, size):
    return stored_runs(folder, size), {"last": "bed-5"}


def much_output(folder, size, source):
    project, plan = SOURCES[source](folder, size)
    return project, {"plan": plan}


def row(size, unit, prepare, acts, rounds=1):
    return Row(partial(growth, unit=unit, prepare=prepare, acts=acts, rounds=rounds), size)


def commands_only(act):
    return [act._replace(call=None)]


TABLE = {
    "ten-steps": row(1000, "steps", partial(planned, make=slices), commands_only(RUN), 2),
    "ten-runs": row(10_000, "stored runs", many_runs, commands_only(LIST), 5),
    "ten-output": row(1000, "MB", partial(much_output, source="agent"), commands_only(FLOODING[0]), 3),
}
SCALE = {
    "answer": row(10_000, "steps", partial(planned, make=needing_approval), ANSWERING),
    "stored": row(10_000, "stored runs", many_runs, STORED),
    "changes": row(20_000, "changed files", many_changes, CHANGING),
    "repository": row(50_000, "files", many_files, REPOSITORY),
    **{f"output-{one}": row(1000, "MB", partial(much_output, source=one), FLOODING) for one in SOURCES},
}
#: Whole runs of 10,000 steps.
HUGE = {}
for name, make, most, before, after in (
    ("slices", slices, 10_000, [], [VERIFY, *PROVING]),
    ("packet", packet, 10_000, PACKET, [VERIFY, *PROVING]),
    ("list", task_list, 10_000, [], PROVING),
    ("pipeline", pipeline, 9000, [], [ARTIFACTS]),  # 10,000 stages would pass the limit on YAML nodes
):
    instant, asleep = partial(planned, make=make), partial(planned, make=make, agent=SLEEPING_AGENT)
    SCALE[f"read-{name}"] = row(most, "steps", asleep, [*READING, *STEERING, *before])
    SCALE[f"run-{name}"] = row(1000, "steps", instant, [RUN, *after, *FINISHED])
    SCALE[f"land-{name}"] = row(1000, "steps", instant, LANDING)
    HUGE[f"huge-{name}"] = row(most, "steps", instant, [one._replace(call=None) for one in (RUN, *FINISHED)])
