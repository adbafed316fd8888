"""Each stated limit, met and passed, under a cap on memory and on processor time."""

import json
import os
import subprocess
import sys

import pytest
from harness import PASS, script

#: Runs a command under the caps, and notes the most memory that any of its processes held.
CAPPED = """
import pathlib, resource, subprocess, sys
peak, seconds, *command = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_CPU, (int(seconds),) * 2)
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)
code = subprocess.call(command)
held = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
pathlib.Path(peak).write_text(str(held * (1 if sys.platform == "darwin" else 1024)))
sys.exit(code)
"""
MIB = 1 << 20
GB = "head -c 1000000000"


def capped(project, *args, code=0, megabytes=80, seconds=20, quiet=False):
    peak = project.outside / "peak"
    command = [sys.executable, "-c", CAPPED, peak, str(seconds), sys.executable, "-m", "treadle", *args]
    command = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command] if quiet else command
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    project.started.append(subprocess.Popen(command, cwd=project.root, env=project.env, **pipes))
    outcome = project.finish(project.started[-1], code)
    assert int(peak.read_text()) <= megabytes * 1_000_000
    return outcome


def front(keys):
    return f"---\n{keys}\n---\nWork.\n"


def schema(value):
    """A prompt, with a key that takes any YAML."""
    return front(f"provider: codex\ncodex_opts: {{output_schema: {{enum: {value}}}}}")


def boxes(count):
    return "".join(f"- [ ] T{n:03} Item {n}\n" for n in range(1, count + 1))


def stories(count):
    return json.dumps([{"id": n, "title": "Write failing tests", "dependsOn": [0][:n]} for n in range(count)])


def stages(count):
    return "stages:\n" + "".join(
        f"- {{name: s{n}, type: exec, options: {{cmds: [ls]}}}}\n" for n in range(count)
    )


PROMPT = "plan/prompts/01_a.prompt.md"
#: A file, its text for a number, the largest number allowed, and the refusal of the next.
LIMITS = {
    "bytes of a slice": ("plan/10-a.md", lambda n: "x" * n, 4 * MIB, "limit of 4 MiB"),
    "bytes of a prompt": (PROMPT, lambda n: "x" * n, 4 * MIB, "limit of 4 MiB"),
    "bytes of a list": ("TODO.md", lambda n: "- [ ] a\n  ".ljust(n, "x"), 4 * MIB, "limit of 4 MiB"),
    "bytes of a pipeline": ("p.yaml", lambda n: stages(1).ljust(n, "#"), 4 * MIB, "limit of 4 MiB"),
    "boxes": ("tasks.md", boxes, 10_000, "over 10,000 items"),
    "stories": ("prd.json", stories, 10_000, "over 10,000 items"),
    "stages": ("p.yaml", stages, 9_999, "100,000 YAML nodes"),
    "levels": (PROMPT, lambda n: schema("[" * (n - 3) + "]" * (n - 3)), 64, "more than 64 levels"),
    "nodes": (PROMPT, lambda n: schema(f"[{'a,' * (n - 9)}]"), 100_000, "more than 100,000 YAML nodes"),
    "hours": ("plan/10-a.md", lambda n: front(f"timeout: {n}h"), 720, "at most 720h"),
    "letters of an id": ("plan/10-a.md", lambda n: front(f"id: {'a' * n}"), 100, "at most 100"),
}


def write(project, name, text):
    """The plan that the file is part of."""
    project.write(name, text)
    if name == PROMPT:
        project.write("plan/prompt_runner_packet.md", front("repos: {app: {path: ..}}"))
    return name.partition("/")[0]


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_may_be_met_and_not_passed(project, limit):
    name, text, most, refusal = LIMITS[limit]
    capped(project, "plan", write(project, name, text(most)), megabytes=200)
    assert refusal in capped(project, "plan", write(project, name, text(most + 1)), code=2, megabytes=200).err


@pytest.mark.parametrize("name", ["plan/0.md", PROMPT])
def test_a_folder_may_have_ten_thousand_steps(project, name):
    write(project, name, "Work.\n")
    first = project.root / name
    for number in range(2, 10_002):
        if number == 10_001:
            assert len(capped(project, "plan", "plan", megabytes=200).out.splitlines()) >= 10_000
        os.link(first, first.with_name(f"{number}{'_a.prompt' * (name == PROMPT)}.md"))
    assert "over the limit of 10,000" in capped(project, "plan", "plan", code=2).err


def test_a_huge_file_is_refused_unread(project):
    os.truncate(project.write("plan/10-a.md", ""), 10 << 30)
    assert "limit of 4 MiB" in capped(project, "plan", "plan", code=2).err


TASK, SECTION = "- [ ] T001 a\n\n", "### Task 1: a\n- [ ] b\n"
#: A file, as a start, a piece that is repeated up to 1 MiB, and an end. Then the exit.
AWKWARD = [
    ("plan/10-a.md", "", "<FILL-IN ", "", 0),
    ("plan/10-a.md", "", "<FILL-IN a>\n", "", 2),
    ("plan/10-a.md", "---\nvalidation: ['", "key:", "']\n---\nx", 0),
    ("plan/10-a.md", "---\nallowed_paths: ['", "{,", "/']\n---\nx", 2),
    ("tasks.md", "", "`", "a`\n- [ ] a", 0),
    ("tasks.md", "- [ ] a\n", "-[]       \n", "", 0),
    ("tasks.md", "- [ ] T001 a, which depends on T001", " , ", "x", 2),
    ("tasks.md", f"{TASK}T001", " - ", "x", 0),
    ("tasks.md", TASK, "T001, ", "", 0),
    ("tasks.md", f"{SECTION}### Task", " ", "x", 0),
    ("tasks.md", f"{SECTION}## Validation Commands\n-", " ", "x", 0),
    ("tasks.md", "", "- [ ] T001 a (depends on T001)\n", "", 2),
    ("tasks.md", "- [ ] a\n", "\n", "", 0),
    ("prd.json", "", "[", "", 2),
]


@pytest.mark.parametrize(("name", "start", "piece", "end", "code"), AWKWARD)
def test_an_awkward_file_is_read_in_time(project, name, start, piece, end, code):
    plan = write(project, name, start + piece * (MIB // len(piece)) + end)
    assert capped(project, "plan", plan, code=code, megabytes=300).text


def test_a_list_of_blank_lines_takes_little_memory(project):
    project.write("TODO.md", "- [ ] One\n" + "\n" * MIB + "- [ ] Two\n")
    capped(project, "plan", "TODO.md")


def test_two_huge_groups_in_a_list_are_read_in_time(project):
    items = boxes(10_000).replace(" Item", " [P] Item")
    project.write("tasks.md", items.replace("- [ ] T5000 ", "## Later\n- [ ] T5000 "))
    capped(project, "plan", "tasks.md", megabytes=150)


def test_many_unknown_dependencies_are_refused_in_time(project):
    for number in range(3000):
        project.write(f"plan/{number}.md", front(f"id: step-{number}\ndepends_on: [step_{number - 1}]"))
    assert "did you mean 'step-0'" in capped(project, "plan", "plan", code=2).err


FLOODS = {
    "no newline": f"{GB} /dev/zero",
    "short lines": f"yes ab | {GB}",
    "not UTF-8": f"yes \"$(printf '\\377\\033[')\" | {GB}",
    "standard error": f"yes ab | {GB} >&2",
}


@pytest.fixture(autouse=True)
def yes(project):
    (project.bin / "yes").symlink_to("/usr/bin/yes")


def run(project, plan, agent):
    """A pipeline's command is shown on standard error, which the test cannot hold either."""
    outcome = capped(project, "run", plan, "--agent", agent, "--json", seconds=120, quiet=True)
    assert sum(file.stat().st_size for file in project.state.rglob("*") if file.is_file()) < 100 * MIB
    return outcome


@pytest.mark.parametrize("flood", FLOODS)
def test_a_gigabyte_from_an_agent(project, flood):
    project.step("10-a", does=f"touch a; {FLOODS[flood]}; echo")
    assert run(project, "plan", project.agent).states == ["passed"]
    assert b"bytes cut here]" in next(project.state.rglob("*.log")).read_bytes()


SAID, TOOL = (
    '{"type":"assistant","message":{"content":[{"text":"',
    '{"type":"user","message":{"content":[{"content":"',
)


@pytest.mark.parametrize(
    ("start", "size", "count"),
    [(SAID, 100_000, 10_000), (SAID, 500_000_000, 2), (TOOL, 8_000_000, 3)],
    ids=["small", "too long", "longest"],
)
def test_a_flood_of_events(project, start, size, count):
    end = '"}]}}'
    result = json.dumps({"type": "result", "result": "STATUS: PASS\nNEXT_PROMPT_SAFE: yes"})
    code = f"""
        case "$*" in *--help*) echo stream-json --permission-mode --resume --settings; exit;; esac
        case "$1" in -p) ;; *) exit;; esac
        touch a
        python -c 'import sys
        for _ in range({count}):
            print(sys.argv[1], end="")
            for _ in range({size} // 10**4): print(end=r"ab\\n" * 2500)
            print(sys.argv[2])' '{start}' '{end}'
        printf '%s\\n' '{result}'
    """
    script(project.bin / "claude", code)
    project.step("10-a")
    project.config(sandbox="danger-full-access")
    project.env["IS_SANDBOX"] = "1"
    assert run(project, "plan", "claude").states == ["passed"]


@pytest.mark.parametrize("flood", ["no newline", "short lines"])
def test_a_gigabyte_from_a_check(project, flood):
    project.step("10-a", verify=f"test -e b || {{ {FLOODS[flood]}; echo the end; exit 1; }}")
    project.does("a", f'touch a; [ "$TREADLE_ATTEMPT" = 1 ] || touch b; {PASS}; exit')
    assert run(project, "plan", project.agent).attempts()[-1] == ("repair", "passed", None)
    assert "the end" in project.prompt("a", 2) and len(project.prompt("a", 2)) < 100_000


def test_a_gigabyte_from_a_pipelines_command(project):
    flood = f"head -c 10000000 /dev/zero; yes \"$(seq -s ' ' 100)\" | {GB}"
    project.commit({"p.yaml": json.dumps({"stages": [{"type": "exec", "options": {"cmds": [flood]}}]})})
    assert run(project, "p.yaml", project.agent).states == ["passed"]
