"""Config files and variables, ours and PromptGrinder's, and which of them wins."""

import pytest
from inprocess import problems, refusal

import treadle

pytest_plugins = ["inprocess"]

USER, PROJECT = "../home/.config/treadle/config.yaml", ".treadle/config.yaml"
THEIR_USER, THEIR_PROJECT = "../home/.promptgrinder/config.yaml", ".ai/config.yaml"


@pytest.fixture(autouse=True)
def plan(here):
    here.step("10-a")


def step(plan="plan", **options):
    return treadle.load(plan, **options).steps[-1]


def test_each_level_wins_over_those_below(here, monkeypatch):
    assert step().timeout is None
    levels = [
        ("../home/.promptgrinder/templates/default.yaml", "worker: {{timeout: {}s}}"),
        (THEIR_USER, "worker: {{timeout: {}s}}"),
        (USER, "timeout: {}s"),
        (THEIR_PROJECT, "worker: {{timeout: {}s}}"),
        (PROJECT, "timeout: {}s"),
        ("PROMPTGRINDER_WORKER_TIMEOUT", "{}s"),
        ("TREADLE_TIMEOUT", "{}s"),
        ("plan/10-a.md", "---\ntimeout: {}s\n---\nDo it."),
    ]
    for seconds, (where, text) in enumerate(levels, 1):
        (monkeypatch.setenv if where.isupper() else here.write)(where, text.format(seconds))
        assert step().timeout == seconds, where


def test_flags_win_over_variables_and_over_the_step(here, monkeypatch):
    monkeypatch.setenv("TREADLE_AGENT", "simulated")
    here.step("10-a", engine={"name": "codex", "model": "wren", "sandbox": "read-only"}, network=True)
    assert str(step().agent) == "codex:wren"
    agent = step(agent="claude", sandbox="workspace-write", network=False).agent
    assert (str(agent), agent.sandbox, agent.network) == ("claude", "workspace-write", False)
    assert [str(step(**flag).agent) for flag in ({"agent": "codex"}, {"model": "kite"})] == [
        "codex:wren",
        "codex:kite",
    ]


@pytest.mark.parametrize(
    ("path", "text", "agent"),
    [
        (PROJECT, "network: true", "claude:opus"),
        (PROJECT, "agent: codex", "codex"),
        (THEIR_PROJECT, "engine: codex", "codex"),
        (THEIR_PROJECT, "worker: {timeout: 1m}", "claude:opus"),
        ("plan/10-a.md", "---\nengine: codex\n---\nDo it.", "codex"),
    ],
)
def test_a_model_does_not_carry_over_to_another_agent(here, path, text, agent):
    here.write(USER, "agent: claude\nmodel: opus")
    here.write(path, text)
    assert str(step().agent) == agent


def test_the_default_agent_is_codex_or_the_only_one_installed(here):
    chosen = [step().agent.name]
    for name in ("claude", "codex"):
        (here.bin / name).touch(0o755)
        chosen.append(step().agent.name)
    assert chosen == ["codex", "claude", "codex"]


def test_mappings_merge_and_lists_are_replaced(here):
    here.write(USER, "verify: user\nrecovery: {retry: {jitter: false, class_attempts: {unknown: 1}}}")
    here.write(PROJECT, "verify: [project]\nrecovery: {retry: {class_attempts: {protocol_error: 2}}}")
    here.step("10-a", verify="own", recovery={"retry": {"base_delay_ms": 5}})
    retry = step().recovery.retry
    assert (retry.jitter, retry.base_delay_ms) == (False, 5)
    assert retry.class_attempts == {"unknown": 1, "protocol_error": 2}
    for options, checks in [
        ({}, "own project"),
        ({"verify": "flag"}, "own flag"),
        ({"no_commit": True}, "own"),
    ]:
        assert " ".join(map(str, step(**options).checks)) == checks


def test_the_homes_can_be_moved(here, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(here.outside / "xdg"))
    monkeypatch.setenv("PROMPTGRINDER_HOME", str(here.outside / "pg"))
    here.write("../xdg/treadle/config.yaml", "network: true")
    here.write("../pg/config.yaml", "engine: simulated")
    assert (step().agent.name, step().agent.network) == ("simulated", True)


def test_every_promptgrinder_key_is_accepted(here, monkeypatch):
    here.write(
        THEIR_PROJECT,
        """
engine: {default: codex, codex: {sandbox: read-only, approval: on-request, executable: /opt/codex}}
terminal: {adapter: iterm, mode: normal, close_on_finish: true, close_on_failure: false}
worker: {heartbeat_interval: 30s, timeout: 0s}
run: {engine: simulated}
run_folder: {repo: ., template: codex, engine: "", recovery_attempts: 2, resume: false, fresh: false,
  restart: false, no_resume: false, checkpoint: true, commit_each: true, require_clean_git: true,
  include_specification: true, detach: false}
scheduler: {project_concurrency: 0, runtime_concurrency: {codex: 2}, lease_ttl: 1m}
runtime: {default: codex, antigravity: {model: m, required_capabilities: {headless: true}}}
""",
    )
    for name in ("PLAIN", "HEADLESS", "RUNTIME_CODEX_MODEL", "SCHEDULER_RUNTIME_CONCURRENCY_CODEX"):
        monkeypatch.setenv(f"PROMPTGRINDER_{name}", "1")
    here.write("plan/00-specification.md", "Loans.")
    specification, last = treadle.load("plan").steps
    agent = last.agent
    assert (agent.program, agent.sandbox, agent.approval) == ("/opt/codex", "read-only", "on-request")
    assert (last.timeout, last.recovery.recovery_attempts, specification.skip) == (None, 2, None)
    order = step("plan/10-a.md")
    assert (order.agent.name, order.recovery.recovery_attempts) == ("simulated", 0)


@pytest.mark.parametrize(
    ("where", "text", "expected"),
    [
        (PROJECT, "\nagnet: codex", "config.yaml:2: unknown key 'agnet'\n  did you mean 'agent'?"),
        (PROJECT, "- agent", "config.yaml:1: the file must be a mapping"),
        (PROJECT, "agent: codex\n---\nmodel: x", "config.yaml:3: a second YAML document"),
        (PROJECT, "agent:\xa0codex\nmodel: x", "config.yaml:1: bad YAML: a key's colon needs a space"),
        (USER, "sandbox: none", "treadle/config.yaml:1: 'sandbox' cannot be 'none'"),
        (".treadle/config.yml", "agent: codex", "rename it to config.yaml"),
        (THEIR_PROJECT, "run_folder:\n  comit_each: true", ":2: unknown key 'comit_each'"),
        (THEIR_PROJECT, "run_folder: {recovery_attempts: 4}", ":1: 'recovery_attempts': it can be 0 to 3"),
        (THEIR_PROJECT, "run_folder: {template: x}", ":1: 'template' cannot be 'x'"),
        (THEIR_PROJECT, "engine:\n  default: codx", ".ai/config.yaml:2: 'agent': unknown agent 'codx'"),
        ("TREADLE_AGENT", "claud", "TREADLE_AGENT: 'agent': unknown agent 'claud'"),
        ("PROMPTGRINDER_RUN_FOLDER_DETACH", "maybe", "must be true or false"),
        ("PROMPTGRINDER_WORKER_TIMOUT", "1s", "did you mean 'PROMPTGRINDER_WORKER_TIMEOUT'?"),
    ],
)
def test_a_mistake_names_its_source(here, monkeypatch, where, text, expected):
    (monkeypatch.setenv if where.isupper() else here.write)(where, text)
    assert [expected in str(problem) for problem in problems()] == [True], refusal()


def test_a_config_file_that_is_a_broken_link_is_not_taken_for_absent(here):
    (here.root / ".treadle").mkdir()
    (here.root / PROJECT).symlink_to("gone")
    assert "config.yaml: cannot read it" in refusal()


def test_a_dry_run_terminal_is_not_ignored_in_silence(here):
    here.write(THEIR_USER, "terminal: {mode: dry-run}")
    assert "use --dry-run" in refusal()


@pytest.mark.parametrize(
    ("text", "network"),
    [
        ("", False),
        ("# nothing\n", False),
        ("\ufeff---\r\nnetwork: True\r\n", True),
        ("<<: {network: on}", True),
    ],
)
def test_a_config_file_as_people_save_it(here, text, network):
    here.write(PROJECT, text)
    assert step().agent.network is network
