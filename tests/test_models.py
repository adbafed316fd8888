"""Which model a step gets, and which agent its later repairs."""

import json

import pytest
from harness import PASS, script
from inprocess import refusal, warnings

import treadle
from treadle.engine.decide import Past, agent_after

pytest_plugins = ["inprocess"]

POLICY = """version: 1
default: lark
models:
  - {id: wren, cost: low, capabilities: [text, code]}
  - {id: tern, cost: low, capabilities: [text]}
  - {id: lark, cost: medium, capabilities: [text, code]}
  - {id: kite, cost: high, capabilities: [code, image]}
  - {id: opus, cost: high, capabilities: [code], agent: claude}
"""


def ask(project, front, policy=POLICY, runtime=None):
    if policy is not None:
        project.write(".promptgrinder/models.yaml", policy)
    if runtime:
        project.write(".promptgrinder/project.yaml", "roles: [r]")
        project.write(".promptgrinder/roles/r.yaml", f"id: r\nruntime: {runtime}")
        front += "\nrole: r"
    project.write("plan/10-a.md", f"---\n{front}\n---\nDo it.\n")


def only(plan="plan", **options):
    return treadle.load(plan, **options).steps[0]


@pytest.mark.parametrize(
    ("engine", "runtime", "model"),
    [
        ("{}", None, "lark"),
        ("{model: kite}", None, "kite"),
        ("{max_cost: high}", None, "tern"),
        ("{capabilities: [code]}", None, "wren"),
        ("{capabilities: [image]}", None, "kite"),
        ("{}", "{model: wren}", "wren"),
        ("{model: kite}", "{model: wren}", "kite"),
        ("{max_cost: high}", "{max_cost: low, capabilities: [image]}", "kite"),
        ("{capabilities: []}", "{max_cost: low, capabilities: [image]}", "tern"),
        ("claude:opus", None, "opus"),
        ("'cmd:true'", None, None),
    ],
)
def test_the_choice(here, engine, runtime, model):
    ask(here, f"engine: {engine}", runtime=runtime)
    assert only().agent.model == model


def test_the_configs_model_is_a_default_and_a_flag_is_a_request(here):
    here.config(model="kite")
    ask(here, "id: a", "\ufeff" + POLICY.replace("\n", "\r\n"))
    assert only().agent.model == "kite"
    ask(here, "engine: {max_cost: low}")
    assert only().agent.model == "tern"
    assert "over the max_cost of low" in refusal(model="kite")


@pytest.mark.parametrize(
    ("front", "policy", "expected"),
    [
        ("id: a\nengine: {model: wern}", POLICY, "10-a.md:3: the model 'wern' is not listed"),
        ("engine: {model: opus}", POLICY, "not listed for codex"),
        ("engine: {model: kite, max_cost: medium}", POLICY, "costs high, over the max_cost of medium"),
        ("engine: {model: wren, capabilities: image}", POLICY, "lacks image"),
        ("engine: {max_cost: low, capabilities: image}", POLICY, "no model in models.yaml fits"),
        ("engine: {max_cost: low}", None, "need a list of models"),
        ("engine: {max_cost: cheap}", POLICY, "choose from: low, medium, high"),
        ("engine: {max_cost: medium}\nescalate: kite", POLICY, "'escalate': the model 'kite' costs high"),
        ("review: codex:crow", POLICY, "'review': the model 'crow' is not listed"),
        ("review: claude", POLICY.rpartition("  - ")[0], "lists no model for claude"),
        ("review: simulated", None, "cannot judge"),
        ("escalate: [cluade]", None, "did you mean 'claude'?"),
        ("engine: cmd:true\nescalate: kite", None, "takes no model"),
        ("id: a", "", "it lists no models"),
        ("id: a", "version: 1", "needs 'models'"),
        ("id: a", POLICY.replace("1", "2"), "models.yaml:1: 'version' cannot be '2'"),
        ("id: a", POLICY.replace("default", "defualt"), "did you mean 'default'?"),
        ("id: a", POLICY.replace("t: lark", "t: crow"), "models.yaml:2: the default 'crow' is not listed"),
        ("id: a", POLICY.replace("tern", "wren"), "'wren' is listed twice"),
    ],
)
def test_what_cannot_be_had_is_refused(here, front, policy, expected):
    ask(here, front, policy)
    assert expected in refusal()


def test_a_packet_is_held_to_the_list_only_where_config_says_so(here):
    ask(here, "id: a")
    here.write("pack/prompt_runner_packet.md", "---\nprovider: codex\nreview: claude\n---\n")
    here.write("pack/prompts/01_a.prompt.md", "---\nescalate: [kite]\n---\nDo it.\n")
    step = only("pack")
    assert [*map(str, (step.agent, *step.escalate, step.review))] == ["codex", "codex:kite", "claude"]
    here.config(model_policy="all")
    assert (only("pack").agent.model, only("pack").review.model) == ("lark", "opus")


def test_a_successor_has_the_steps_rights_and_a_step_lifts_the_defaults(here):
    here.config(review="claude", escalate=["llama3:8b", "claude"], network=True, effort="high")
    ask(here, "id: a", None)
    step = only()
    assert [(str(to), to.network, to.effort) for to in step.escalate] == [
        ("codex:llama3:8b", True, "high"),
        ("claude", True, None),
    ]
    assert (step.review.sandbox, step.review.network) == ("read-only", False)
    ask(here, "review: none\nescalate: []", None)
    assert (only().review, only().escalate) == (None, ())


@pytest.mark.parametrize(
    ("repairs", "listed", "order"),
    [(2, "b", "aab"), (2, "b, c", "abc"), (1, "b", "ab"), (4, "b, c", "aabcc"), (1, "b, c", "ab")],
)
def test_the_order_of_escalation(here, repairs, listed, order):
    ask(
        here,
        f"engine: codex:a\nescalate: [{listed}]\nrecovery: {{repair: {{max_attempts: {repairs}}}}}",
        None,
    )
    histories = ([Past("repair"), Past("retry")] * count for count in range(repairs + 1))
    assert "".join(agent_after(history, only()).model for history in histories) == order
    assert bool(warnings()) == (listed[-1] not in order)


CODEX = """
import json, os, sys
out, args = os.environ["OUT"], sys.argv[1:]
say = lambda **message: print(json.dumps(message), flush=True)
if "--help" in args:
    sys.exit(print("--json --sandbox --cd --add-dir --config resume --model --image"))
model = args[args.index("--model") + 1] if "--model" in args else "catalog"
print(model + "+" * ("resume" in args), file=open(f"{out}/calls", "a"), flush=True)
if model == "catalog":
    for request in map(json.loads, sys.stdin if "BROKEN" not in os.environ else ()):
        page = {"data": [{"model": "wren", "inputModalities": ["text"]}], "nextCursor": "1"}
        page = {"data": [{"id": "kite"}]} if request.get("params", {}).get("cursor") else page
        say(method="noise")
        say(id=request.get("id"), result=page | {"config": {"model_provider": os.environ.get("PROVIDER")}})
    sys.exit()
open(os.environ["TREADLE_STEP"], "w").write(model)
say(type="thread.started", thread_id=os.urandom(4).hex())
say(type="item.completed", item={"type": "agent_message", "text": "STATUS: PASS\\nNEXT_PROMPT_SAFE: yes"})
say(type="turn.completed", usage={"input_tokens": 100, "output_tokens": 0})
"""


@pytest.fixture
def codex(project):
    (project.outside / "codex.py").write_text(CODEX)
    script(project.bin / "codex", 'exec python -IS "$OUT/codex.py" "$@"')
    return project


def test_escalation_to_a_model_shows_who_worked_and_what_each_spent(codex):
    codex.config(agent="codex:wren", escalate=["kite"])
    codex.step("10-a", verify="grep kite a")
    codex.step("20-b")
    text = codex.treadle("run", "plan").out
    assert codex.calls == ["catalog", "wren", "wren+", "kite", "wren"]
    assert "escalated to codex:kite" in text and "by codex:kite" in text and "codex:wren  300 tokens" in text
    run = codex.status()
    assert [step["model"] for step in run.json["steps"]] == ["kite", "wren"]
    assert [(call["attempt"], call["model"]) for call in run.step("a")["calls"]][1:] == [
        (2, "wren"),
        (3, "kite"),
    ]
    spent = {one["model"]: one["usage"]["input_tokens"] for one in run.step("a")["usage_by_model"]}
    assert spent == {"wren": 200, "kite": 100}


def test_the_catalog_is_asked_before_anything_starts(codex):
    codex.write("plan/shot.png", "")
    codex.step("10-a", engine="codex:wren", images=["shot.png"])
    codex.step("20-b", engine="codex:kite", escalate=["kit"])
    said = codex.treadle("run", "plan", code=2).err
    assert "'wren' takes no images" in said and "does not offer the model 'kit'" in said
    assert codex.calls == ["catalog"]
    codex.step("10-a", engine="codex:wren")
    assert "may not cover your provider" in codex.treadle("validate", "plan", PROVIDER="ollama").text
    assert "could not be read" in codex.treadle("validate", "plan", BROKEN="1").text


def test_the_preflight_covers_every_agent_that_may_be_called(project):
    project.step("10-a", verify="true", escalate=["claude"], review="cmd:nobody")
    said = json.dumps(project.run(code=2).json)
    assert "'claude' was not found" in said and "'nobody' was not found" in said and not project.calls


def test_a_kill_does_not_undo_an_escalation(project):
    body = f'[ -e "$OUT/reached" ] || {{ touch "$OUT/reached"; sleep 600; }}; touch good; {PASS}'
    script(project.bin / "strong", body)
    project.step("10-a", verify="test -e good", escalate=["cmd:strong"])
    runner = project.launch()
    project.wait_for("reached")
    runner.kill()
    project.finish(runner)
    run = project.run()
    assert [call["agent"] for call in run.step()["calls"]] == ["cmd:agent"] * 2 + ["cmd:strong"] * 2
    assert project.calls == ["a", "a"] and project.landed() == ["a"]
