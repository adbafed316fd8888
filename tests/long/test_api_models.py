"""API models: turns, failures and conversations, against the kit's model server."""

import asyncio
import json
import socket
import time

import pytest
from api_rig import AGENTS, DONE, directives
from harness import eventually
from kit import modelstub
from msgspec.structs import replace

from treadle import agents
from treadle.agents import api
from treadle.agents.base import Activity, Spent, Started
from treadle.formats.settings import agent_spec
from treadle.plan.usage import Usage
from treadle.process.pool import Pool

pytest_plugins = ["api_rig"]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_turn_uses_tools_counts_tokens_and_can_be_continued(rig, agent):
    reply = rig.turn("write a.txt apple", "shell cat a.txt", "say Finished", agent=agent)
    assert (reply.message, reply.error) == ("Finished", None)
    assert [(event.kind, event.text) for event in rig.heard(Activity) if event.text] == [
        ("tool", "Write a.txt"),
        ("tool_output", "Wrote a.txt"),
        ("tool", "$ cat a.txt"),
        ("tool_output", "apple\n"),
        ("message", "Finished"),
    ]
    assert rig.heard(Spent)[-1].usage == Usage(3000, 600, 150)
    assert rig.heard(Started)[-1].model == agent.partition(":")[2]

    assert rig.turn("say Again", agent=agent, conversation=rig.conversation).message == "Again"
    assert json.dumps(rig.requests[-1]["body"]).count("Wrote a.txt") == 1
    assert rig.heard(Spent)[-1].usage.tokens == 1050


@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
def test_openai_itself_gets_the_responses_api_and_is_priced(rig, monkeypatch):
    monkeypatch.setitem(api.URLS, "openai", f"{rig.url}/v1")
    env = {"OPENAI_API_KEY": "dummy"}
    reply = rig.turn("write a.txt apple", "say Finished", agent="openai:gpt-5", effort="high", env=env)
    assert (reply.message, reply.error) == ("Finished", None)
    assert rig.project.read("a.txt") == "apple\n"
    assert rig.requests[-1]["path"] == "/v1/responses"
    assert rig.requests[-1]["body"]["reasoning"]["effort"] == "high"
    assert rig.heard(Spent)[-1].usage.cost_usd > 0


@pytest.mark.parametrize("agent", AGENTS)
def test_each_failure_has_its_kind(rig, agent):
    kinds = {
        "rate_limit": "provider_rate_limit",
        "usage_limit": "usage_limit",
        "quota": "quota",
        "overloaded": "overloaded",
        "auth": "provider_auth_claim",
        "context": "context_full",
        "server_error": "provider_runtime_claim",
        "unknown_model": "unknown_model",
        "cut": "transport_disconnect",
    }
    assert {name: rig.turn(f"fail {name}", agent=agent).error.kind for name in kinds} == kinds
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = dict.fromkeys(rig.env, f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert rig.turn(agent=agent, env=env).error.kind == "unreachable"


@pytest.mark.parametrize("agent", AGENTS)
def test_a_server_that_talks_nonsense_is_an_error_of_the_agent(rig, agent, monkeypatch):
    answers = [("text/html", "<html>Sign in</html>"), ("application/json", "{}")]
    answers += [
        ("text/event-stream", f"event: message_start\ndata: {data}\n\n") for data in ("{", "{}", "[1]")
    ]
    for kind, text in answers:
        answer = (200, {"content-type": kind}, text)
        monkeypatch.setattr(modelstub.Handler, "reply", lambda self, *_, answer=answer: self.send(*answer))
        assert rig.turn(agent=agent).error.retryable, text


def test_a_limit_says_until_when_and_waiting_does_not_repeat_the_prompt(rig, monkeypatch):
    monkeypatch.setattr("treadle.agents.api_models.RETRIES", 2)  # the client must not sit out the hour
    conversation = None
    for _ in range(3):
        error = rig.turn("fail usage_limit", agent="anthropic:model", conversation=conversation).error
        conversation = rig.conversation
    assert error.waits and error.until > time.time() + 3000
    assert json.dumps(rig.requests[-1]["body"]).count("@stub") == 1


def test_a_conversation_that_is_gone_or_damaged_is_lost(rig):
    assert rig.turn(conversation="gone").error.kind == "lost_conversation"
    (rig.project.outside / "torn.conversation").write_text('[{"parts')
    assert rig.turn(conversation="torn").error.kind == "lost_conversation"


def test_options_reach_the_model(rig):
    image = rig.project.write("shot.png", b"\x89PNG\r\n\x1a\n")
    schema = json.dumps({"type": "object", "properties": {"fine": {"type": "boolean"}}})
    reply = rig.turn(
        'say {"fine": true}', images=(image,), output_schema=schema, append_system_prompt="Be brief."
    )
    assert json.loads(reply.message) == {"fine": True}
    sent = json.dumps(rig.requests[-1]["body"])
    assert "data:image/png;base64" in sent and "Be brief." in sent


def test_secrets_are_kept_from_the_model_and_from_the_disk(rig):
    rig.pool.env["DEPLOY_TOKEN"] = secret = "very-secret-value"
    rig.turn("shell echo $DEPLOY_TOKEN")
    assert "[masked:DEPLOY_TOKEN]" in json.dumps(rig.requests) and secret not in json.dumps(rig.requests)
    rig.turn(f"say {secret}")
    for path in (*rig.project.outside.glob("*.conversation"), rig.project.outside / "step.jsonl"):
        assert secret not in path.read_text()


@pytest.mark.parametrize("busy", ["shell touch busy; sleep 600", "sleep 600"])
def test_cancelling_ends_the_turn_and_its_commands(rig, busy):
    async def cancel():
        task = asyncio.create_task(rig.start(busy))
        while not ((rig.project.root / "busy").exists() if "shell" in busy else rig.requests):
            assert not task.done()
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(cancel())
    assert rig.project.processes() == []
    assert rig.turn("say Back", conversation=rig.conversation).message == "Back"
    assert busy in json.dumps(rig.requests[-1]["body"])


def test_what_is_missing_is_named(rig, monkeypatch):
    def said(agent, **options):
        spec = replace(agent_spec(agent), **options)
        found = asyncio.run(agents.agent(spec).check(spec, rig.project.root, rig.pool))
        return "\n".join(map(str, found.problems + found.warnings))

    assert said("openai:model") == ""
    assert "openai:MODEL" in said("openai")
    assert "openrouter:MAKER/MODEL" in said("openrouter:model")
    assert "'args' is not used" in said("openai:model", args=("--fast",))
    del rig.pool.env["XAI_BASE_URL"]
    assert "XAI_API_KEY is not set" in said("xai:model")
    rig.pool.env["XAI_BASE_URL"] = "localhost:port"
    assert "XAI_BASE_URL is not a URL" in said("xai:model")
    monkeypatch.setattr(api, "find_spec", lambda name: None)
    assert "pip install '.[api]'" in said("openai:model")


def test_a_cost_budget_needs_a_price(rig):
    pool = Pool()
    pool.env = {}
    known = {"openai:gpt-5": True, "xai:grok-4": True, "openrouter:a/b": True, "openai:unheard-of": False}
    for agent, is_known in known.items():
        assert asyncio.run(api.TRAITS.prices(agent_spec(agent), rig.project.root, pool)) == is_known
    rig.project.step("10-a")
    refused = rig.project.treadle("run", "plan", "--agent", "openai:gpt-5", "--max-cost", "1", code=2)
    assert "the price of openai:gpt-5 is not known" in refused.err and not rig.requests


def test_a_missing_key_starts_nothing_unless_the_step_has_one(rig):
    project = rig.project
    del project.env["XAI_BASE_URL"]
    project.step("10-a", engine="xai:model", env={"XAI_API_KEY": "its-own"})
    project.treadle("validate", "plan")
    project.step("20-b", engine="xai:model")
    assert "XAI_API_KEY is not set" in project.treadle("validate", "plan", code=2).err


def test_a_turn_has_no_cap_on_requests_but_the_steps_own(rig):
    writes = [f"write {number}.txt x" for number in range(51)]
    assert rig.turn(*writes).error is None
    assert rig.turn(*writes, max_turns=2).error.kind == "limit_reached"
    assert rig.heard(Spent)[-1].usage.tokens == 2100


def test_a_killed_run_goes_on_in_its_conversation(rig):
    project = rig.project
    slow = "shell test -e one.txt || { echo first-$((1+1)) > new; mv new one.txt; sleep 600; }"
    project.step("10-one", body=directives(slow, DONE), verify="test -s one.txt")
    runner = project.start("run", "plan", "--agent", "anthropic:model")
    eventually((project.root / "one.txt").exists)
    runner.kill()
    project.finish(runner)
    eventually(lambda: not project.processes())
    done = project.treadle("resume", "--json")
    assert project.landed() == ["one"] and done.json["usage"]["input_tokens"] >= 2000
    blocks = [block["type"] for said in rig.requests[1]["body"]["messages"] for block in said["content"]]
    assert blocks[:3] == ["text", "tool_use", "tool_result"]


def test_models_of_two_services_work_side_by_side(rig):
    project = rig.project
    for name, agent in {"10-one": "xai:model", "20-two": "anthropic:model"}.items():
        body = directives(f"write {name}.txt x", f"shell git status --short > {name}.status", DONE)
        project.step(name, body=body, engine=agent, depends_on=[], verify=f"test -s {name}.status")
    project.commit()
    project.treadle("run", "plan", "-j", "2")
    assert sorted(project.landed()) == ["one", "two"]


def test_a_model_commits_only_where_the_plan_owns_the_commits(rig):
    project = rig.project
    commit = "shell echo x >> a.txt && git add a.txt && git commit -m Mine"
    project.step("10-one", body=directives(commit, DONE), working_directory="src")
    project.commit({"src/a.txt": ""})
    project.treadle("run", "plan", "--agent", "openai:model", "--no-commit")
    assert project.git("log", "-1", "--format=%s") == "Mine"
    project.treadle("run", "plan", "--agent", "openai:model", "--fresh")
    assert "Read-only file system" in rig.requests[-1]["body"]["messages"][-1]["content"]


def test_with_no_sandbox_a_run_needs_full_access(rig):
    project = rig.project
    (project.bin / "bwrap").unlink()
    project.step("10-one", body=directives("shell echo one > one.txt", DONE), verify="test -s one.txt")
    project.step("20-two", body=directives("write two.txt two", DONE))
    refused = project.treadle("run", "plan", "--agent", "openai:model", code=2)
    assert "install bubblewrap" in refused.err and "danger-full-access" in refused.err
    done = project.treadle("run", "plan", "--agent", "openai:model", "--sandbox=danger-full-access", "--json")
    assert (done.step()["proof"], done.json["usage"]["input_tokens"]) == ("checked", 4000)
    assert project.landed() == ["one", "two"]
    assert "echo one" in json.dumps(rig.requests[-1]["body"]), "the steps share a conversation"
