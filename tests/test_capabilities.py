"""What each agent declares, what follows from that, and adding an agent."""

import json
import re
import shutil
from pathlib import Path

import pytest
from contract import imitate, play
from harness import PASS, script
from inprocess import refusal, warnings
from staff import Team

import treadle
from treadle import agents

pytest_plugins = ["inprocess"]

PAGE = (Path(__file__).parents[1] / "docs/agents.md").read_text()


def test_engines_lists_every_agent_and_describes_one(project):
    script(project.bin / "gemini", 'touch "$OUT/started"')
    listed = {one["name"]: one for one in project.treadle("engines", "--json").json}
    assert [*listed] == [*agents.NAMES] and not (project.outside / "started").exists()
    assert (listed["gemini"]["path"], listed["codex"]["path"]) == (str(project.bin / "gemini"), None)
    described = project.treadle("engines", "describe", "amp").out
    assert re.search(r"no +sandbox", described) and "never run for real" in described
    assert "did you mean 'cursor'" in project.treadle("engines", "describe", "curser", code=2).err


def test_the_table_in_the_docs_is_what_engines_prints(project):
    def rows(text):
        return [
            row[:1] + row[-8:] for row in map(str.split, text.replace("never run for real", "").splitlines())
        ]

    printed = project.treadle("engines").out.partition("\n\n")[0]
    assert rows(re.search(r"(?s)\$ treadle engines\n(.*?)\n```", PAGE)[1]) == rows(printed)


def test_a_need_is_refused_and_an_option_gets_one_warning(project):
    project.write("plan/a.png", "x")
    project.step("10-a", effort="high", web_search=True, network=True)
    project.step("20-b", effort="high", images=["a.png"])
    assert "20-b.md: this step needs the capability 'images', which cmd lacks" in project.run(code=2).err
    assert project.calls == []
    project.step("20-b", effort="high")
    assert re.findall(r"cmd has no '(\w+)', so it is not used", project.run().err) == ["effort", "web_search"]


@pytest.mark.parametrize(("installed", "default"), [(["gemini"], "gemini"), (["gemini", "agy"], "codex")])
def test_the_default_is_codex_or_the_only_one_installed(here, installed, default):
    for name in installed:
        script(here.bin / name, "true")
    here.step("10-a")
    assert treadle.load("plan").steps[0].agent.name == default


def test_an_upgrade_behind_a_shim_is_seen_and_so_is_a_steps_own_path(project):
    project.state.mkdir()
    shims = project.outside / "shims"
    shims.mkdir()
    script(shims / "opencode", 'cat "$OUT/usage"')
    project.step("10-a", engine="opencode", env={"PATH": f"{shims}:{project.env['PATH']}"})
    (project.outside / "usage").write_text("--format")
    assert "lacks --session" in project.treadle("validate", "plan", code=2).err
    (project.outside / "usage").write_text("--format --session")
    project.treadle("validate", "plan")


@pytest.mark.parametrize(("agent", "code"), [("opencode:a/dear", 0), ("opencode:a/odd", 2), ("opencode", 2)])
def test_a_cost_budget_needs_a_model_whose_price_opencode_knows(project, agent, code):
    prices = {"a/odd": 0, "a/dear": 3}
    listed = (
        f"{name}\n{json.dumps({'cost': {'input': n, 'output': n}}, indent=2)}\n" for name, n in prices.items()
    )
    (project.outside / "models").write_text("".join(listed))
    script(project.bin / "opencode", '[ "$1" = models ] && exec cat "$OUT/models"; echo --format --session')
    project.step("10-a")
    said = project.treadle("validate", "plan", "--agent", agent, "--max-cost", "1", code=code).text
    assert (f"the price of {agent} is not known" in said) == bool(code)


def test_an_agent_is_added_with_the_file_and_the_line_in_the_docs(project):
    line, module = re.findall(r"(?s)```python\n(.*?)```", PAGE.partition("## Adding an agent")[2])
    source = shutil.copytree(Path(treadle.__file__).parent, project.outside / "src/treadle")
    (source / "agents/wren.py").write_text(module)
    table = source / "agents/__init__.py"
    table.write_text(table.read_text().replace("MODULES = {\n", f"MODULES = {{\n{line}"))
    answer = f"""printf '{{"type": "done", "text": "%s"}}\\n' '{PASS.split("'")[1]}'"""
    script(project.bin / "wren", f'case "$1" in --help) echo --json;; *) echo "$@" > a.txt; {answer};; esac')
    project.step("10-a")
    project.treadle(
        "run", "plan", "--model", "small", PYTHONPATH=str(source.parent)
    )  # the only one installed
    assert project.read("a.txt") == "--json --model small\n" and project.landed() == ["a"]


@pytest.mark.parametrize(
    ("agent", "mode", "given", "withheld"),
    [
        ("cursor", "read-only", "--sandbox enabled --mode ask", "--force"),
        ("cursor", "workspace-write", "--sandbox enabled", "--force"),
        ("cursor", "danger-full-access", "--sandbox disabled --force", "--mode"),
        ("antigravity", "read-only", "--sandbox --mode plan", "--dangerously"),
        ("antigravity", "workspace-write", "--sandbox --mode accept-edits", "--dangerously"),
        ("antigravity", "danger-full-access", "--dangerously-skip-permissions", "--sandbox"),
        ("amp", "workspace-write", "--execute", "--settings-file"),
    ],
)
def test_a_mode_gives_no_more_than_it_asks_for(project, agent, mode, given, withheld):
    play(imitate(project), agent, "say Done.", sandbox=mode)
    argv = (project.outside / "argv").read_text()
    assert given in argv and withheld not in argv


def test_amp_keeps_the_users_own_settings(project):
    mine = project.write("mine.json", '{"amp.permissions": ["mine"], "amp.tools.enable": ["Bash"]}')
    project.env["AMP_SETTINGS_FILE"] = str(mine)
    play(imitate(project), "amp", "say Done.", sandbox="read-only", settings='{"amp.tools.enable": ["*"]}')
    settings = json.loads((project.outside / "settings").read_text())
    assert settings == {"amp.permissions": ["mine"], "amp.tools.enable": ["Read", "Grep", "glob", "finder"]}


@pytest.mark.parametrize(
    ("front", "expected", "warning"),
    [
        (
            "model: amp-1\namp_opts: {mode: high, tools: [Read], mcp_config: {a: {url: b}}}",
            {
                "name": "amp",
                "model": "high",
                "settings": '{"amp.tools.enable": ["Read"]}',
                "args": ("--mcp-config", '{"a": {"url": "b"}}'),
            },
            None,
        ),
        (
            "provider: cursor_cli_sdk\ncursor_opts: {mode: ask, approve_mcps: true, headers: {A: b}}",
            {"name": "cursor", "sandbox": "read-only", "args": ("--approve-mcps", "--header", "A: b")},
            None,
        ),
        ("provider: cursor\ncursor_opts: {sandbox: disabled}", {"args": ()}, "the sandbox stays on"),
        ("provider: cursor_agent\ncursor_opts: {worktree: true}", {"args": ()}, "use --worktree"),
        (
            "provider: antigravity\namp_opts: {mode: x}\n"
            "antigravity_opts: {dangerously_skip_permissions: true, print_timeout: 9m, add_dirs: [/srv]}",
            {"sandbox": "danger-full-access", "args": ("--print-timeout", "9m"), "writable": (Path("/srv"),)},
            None,
        ),
    ],
)
def test_a_packets_options_reach_its_provider(here, packet, front, expected, warning):
    manifest = packet.folder / "prompt_runner_packet.md"
    manifest.write_text(re.sub(r"provider: .*\n", "", manifest.read_text()))
    packet.write("prompts/01_a.prompt.md", f"---\n{front}\n---\nWork.\n")
    spec = treadle.load(packet.folder).steps[0].agent
    assert {key: getattr(spec, key) for key in expected} == expected
    assert [warning in text for text in warnings(packet.folder)] == [True] * bool(warning)


def test_a_workers_options_reach_antigravity(here):
    team = Team(imitate(here), {"clerk": "."}, runtime="antigravity")
    (here.bin / "agy").rename(here.outside / "my-agy")
    options = {"executable": str(here.outside / "my-agy"), "model": "m", "effort": "low", "agent": "tidy"}
    options |= {"print_timeout": "9m", "sandbox": True, "dangerously_skip_permissions": True}
    here.commit({".ai/config.yaml": json.dumps({"runtime": {"antigravity": options}})})
    task = here.write(
        "tasks/fees.md", "@stub write a.txt a\n@stub say STATUS: PASS\\nNEXT_PROMPT_SAFE: yes\n"
    )
    team.ask("task", "assign", "clerk", task)
    assert "warning" not in here.treadle("worker", "start", "clerk").err
    argv = (here.outside / "argv").read_text()
    assert "--dangerously-skip-permissions --model m --effort low --agent tidy" in argv
    assert argv.rstrip().endswith("--sandbox --print-timeout 9m")


def test_an_option_that_a_provider_lacks_is_an_error(here, packet):
    packet.write("prompts/01_a.prompt.md", "---\nprovider: cursor\ncursor_opts: {header: [a]}\n---\nWork.\n")
    assert "did you mean 'headers'" in refusal(packet.folder)
