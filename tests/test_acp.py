"""`acp:COMMAND`, against an imitation that asks for whatever it is told to."""

import pytest
from contract import imitate, play

DONE = r"@stub say STATUS: PASS\nNEXT_PROMPT_SAFE: yes"
AGENT = "acp:speaker"

#: What it asks for, and the least mode that allows that.
ASKS = {
    "read ../elsewhere": "read-only",
    "edit src/a.py": "workspace-write",
    "delete src/a.py": "workspace-write",
    "execute": "workspace-write",
    "edit ../elsewhere": "danger-full-access",
    "edit link/elsewhere": "danger-full-access",
    "move src/a.py ../elsewhere": "danger-full-access",
    "edit .git/hooks/pre-commit": "danger-full-access",
    "edit": "danger-full-access",
    "fetch": "danger-full-access",
    "switch_mode": "danger-full-access",
    "other": "danger-full-access",
}
MODES = ["read-only", "workspace-write", "danger-full-access"]


@pytest.fixture(autouse=True)
def speaker(project):
    imitate(project)


def answers(project):
    return (project.outside / "answers").read_text().split()


@pytest.mark.parametrize("mode", MODES)
def test_permission_follows_the_mode(project, mode):
    (project.root / "link").symlink_to(project.outside)
    reply = play(project, AGENT, *(f"ask {ask}" for ask in ASKS), sandbox=mode).reply
    refused = tuple(ask for ask, least in ASKS.items() if MODES.index(mode) < MODES.index(least))
    assert answers(project) == ["reject_once" if ask in refused else "allow_once" for ask in ASKS]
    assert reply.denied == refused


def test_permission_follows_the_scope_and_a_failure_lists_what_was_refused(project):
    asks = ["edit src/a.py", "fetch", "edit README.md", "edit src/key.pem", "edit plan/10-a.md"]
    body = "".join(f"@stub ask {ask}\n" for ask in asks) + DONE
    scope = {"allowed_paths": ["src/**", "plan/**"], "forbidden_paths": ["**/*.pem"]}
    project.step("10-a", body=body, network=True, **scope)
    run = project.run("--agent", AGENT, code=1)
    assert answers(project)[:5] == ["allow_once"] * 2 + ["reject_once"] * 3
    assert "edit README.md" in run.json["reason"] and "agent acp, no sandbox" in run.err


def test_a_run_has_its_model_usage_and_no_secret_in_its_logs(project):
    secret = "s3cr3t-0123456789"
    project.step("10-a", body=f"@stub shell echo $MY_TOKEN; touch a.txt\n{DONE}")
    step = project.run("--agent", AGENT, "--model", "kite", MY_TOKEN=secret).step()
    assert step["model"] == (project.outside / "model").read_text() == "kite"
    assert step["usage"]["input_tokens"] == 2000 and project.files() == ["a.txt"]
    kept = b"".join(path.read_bytes() for path in project.state.rglob("*") if path.is_file())
    assert b"[masked:MY_TOKEN]" in kept and secret.encode() not in kept


@pytest.mark.parametrize(
    ("agent", "directive", "options", "kind", "words"),
    [
        (AGENT, "say Hi.", {"model": "kyte"}, "unknown_model", "did you mean 'kite'"),
        (AGENT, "stop refusal", {}, "guardrail_blocked", "refusal"),
        (AGENT, "stop max_turn_requests", {}, "limit_reached", "max_turn_requests"),
        (AGENT, "stop bored", {}, "protocol_error", "not ACP"),
        (
            "acp:echo no such flag >&2; exit 3",
            "",
            {},
            "provider_runtime_claim",
            "3 and gave no result: no such flag",
        ),
    ],
)
def test_a_turn_that_goes_wrong_says_why(project, agent, directive, options, kind, words):
    error = play(project, agent, directive, **options).reply.error
    assert error.kind == kind and words in error.message
