"""Which model a step gets, and which agent its later repairs."""

import pytest
from inprocess import refusal, warnings

import treadle
from treadle.engine.step.decide import Past, agent_after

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


def test_a_bare_model_stays_with_the_agent_that_it_was_written_for(here):
    here.config(agent="codex", escalate=["kite"])
    ask(here, "engine: claude", None)
    assert str(only().escalate[0]) == "codex:kite"
    ask(here, "engine: claude\nescalate: [opus]", None)
    assert str(only(agent="gemini").escalate[0]) == "claude:opus"


def test_only_the_flag_takes_a_reviewers_sandbox_away(here):
    here.config(sandbox="danger-full-access")
    ask(here, "review: codex", None)
    assert only().review.sandbox == only(sandbox="workspace-write").review.sandbox == "read-only"
    assert only(sandbox="danger-full-access").review.sandbox == "danger-full-access"


def test_the_list_holds_for_a_task_list_and_where_config_says_so_for_a_pipeline(here):
    ask(here, "id: a")
    here.write("TODO.md", "- [ ] Lend\n")
    here.write("p.yaml", 'stages: [{type: agent, prompt: ["Do it.\\n"]}]')
    assert (only("TODO.md").agent.model, only("p.yaml").agent.model) == ("lark", "sonnet")
    here.config(model_policy="all")
    assert "'sonnet' is not listed for claude" in refusal("p.yaml")
    assert only("p.yaml", agent="codex").agent.model == "lark"
