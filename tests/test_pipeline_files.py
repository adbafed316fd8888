"""Loading gremlins pipelines."""

import asyncio
from textwrap import dedent

import pytest
from inprocess import here as here, refusal, warnings

import treadle
from treadle.gremlins import Client, FakeClient, Pipeline, resolve_pipeline_path, run_pipeline

pytest_plugins = ["inprocess"]
P = ".gremlins/p.yaml"


def load(here, text, **options):
    here.write(P, dedent(text))
    return {step.id: step for step in treadle.load(P, **options).steps}


@pytest.mark.parametrize("name", ["local", "gh", "gh-terse", "pr-extend", "boss"])
def test_a_bundled_pipeline_has_nothing_to_warn_of(here, name):
    here.config(verify="true")
    assert warnings(name) == []
    assert treadle.load(f"gremlins:{name}").steps == treadle.load(f"treadle:{name}").steps


def test_a_name_is_the_projects_before_it_is_ours(here):
    for path in (".gremlins/local.yaml", ".gremlins/pipelines/local.yaml"):
        here.write(path, "stages: [{include: 'gremlins:local'}]")
        assert treadle.load("local").paths == (path,)
        assert resolve_pipeline_path("local", here.root) == here.root / path


def test_a_pipelines_artifacts_include_the_inputs_that_it_requires(here):
    here.write(
        ".gremlins/p.yaml",
        "{bootstrap: {source: {topic: {type: string}}}, stages: [include: 'gremlins:local']}",
    )
    uris = {one.key: one.uri for one in treadle.artifacts("p")}
    assert uris["topic"] == "file://session/inputs/topic"
    assert uris["review-code"] == "file://session/review-code-{model}.md"


def test_definitions(here):
    here.write(".gremlins/stages/far.yaml", "{type: exec, options: {cmds: [echo far]}}")
    here.write(".gremlins/prompts/a.md", "\ufeffFrom a file.\r\n")
    steps = load(
        here,
        """
        prompt_dir: prompts
        prompts: {both: [a.md, "Inline.\\n"]}
        stage-definitions:
          shell: &shell
            required-options: [run]
            stages:
              - {type: exec, options: {cmds: [first, "{{options.run}}"], timeout: "{{options.t | default(5)}}"}}
              - {name: second, type: exec, options: {cmds: ["say {{options.run}} {{.Go}}"]}}
          again: {<<: *shell}
          ask: {stages: [{type: agent, prompt: ["{{prompt}}", "Last.\\n"]}]}
          far: far
          check: gremlins:verify
        stages:
          - {name: pack, type: shell, options: {run: [a, b]}, out: {made: file://session/m}}
          - {type: again, options: {run: c, t: 7}}
          - {type: ask, prompt: both, client: "codex:o3:effort=high"}
          - {type: far}
          - {type: exec}
          - {name: exec, type: exec}
          - {type: check, prompt: gremlins:verify_fix.md, options: {cmds: [x], max_attempts: 5}}
        """,
    )
    assert list(steps)[:8] == ["pack", "second", "exec-2", "second-2", "agent", "far", "exec-3", "exec"]
    assert (steps["pack"].body, steps["pack"].timeout, steps["exec-2"].timeout) == ("first && a && b", 5, 7)
    assert steps["second"].body == "say a && b {{.Go}}" and steps["second"].wiring.writes[0].key == "made"
    assert steps["agent"].body == "From a file.\n\nInline.\n\nLast.\n"
    assert (str(steps["agent"].agent), steps["agent"].agent.effort) == ("codex:o3", "high")
    assert treadle.load(P).flow.root.body[-1].passes == 5


def test_a_text_is_kept_as_it_was_written(here):
    steps = load(
        here,
        """
        stage-definitions:
          lint:
            stages:
              - type: exec
                options: {cmds: ["{{options.a | default([])}}", "{{options.b | default(['x, y', 'git log @{u}'])}}"]}
        stages: [{type: agent, prompt: ["--\\n", "Go.\\n", "--\\n"]}, {type: lint}]
        """,
    )
    assert (steps["agent"].body, steps["exec"].body) == ("--\n\nGo.\n\n--\n", "x, y && git log @{u}")
    assert warnings(P) == []


def test_which_client_wins(here, monkeypatch):
    text = """
        default_client: codex:top
        stages:
          - {name: a, type: agent, prompt: &p "x\\n"}
          - {name: b, type: agent, prompt: *p, options: {model: other}}
          - {name: s, type: sequence, client: "claude:outer", body: [
              {name: c, type: agent, prompt: *p}, {name: d, type: agent, prompt: *p, client: "openai:own"}]}
    """

    def agents(text, **options):
        return [str(step.agent) for step in load(here, text, **options).values()]

    assert agents(text) == ["codex:top", "codex:other", "claude:outer", "openai:own"]
    assert agents(text, client="codex:flag") == ["codex:flag", "codex:other", "codex:flag", "codex:flag"]
    assert agents(text.replace("default_client", "name"))[0] == "claude:sonnet"
    assert load(here, text)["a"].agent.sandbox == "workspace-write"
    here.write(".gremlins/permissions.yaml", "bypass_permissions: true")
    assert load(here, text)["a"].agent.sandbox == "danger-full-access"
    monkeypatch.setenv("GREMLINS_BYPASS_PERMISSIONS", "0")
    assert load(here, text)["a"].agent.sandbox == "workspace-write"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "the file is empty"),
        ("name: x", "has no stages"),
        ("stages: [{type: agnet}]", "p.yaml:1: unknown stage type 'agnet'\n  did you mean 'agent'"),
        ("stages: [{name: x}]", "has no 'type'"),
        ("stages: [{type: agent}]", "has no 'prompt'"),
        ("stages: [{type: agent, prompt: gone.md}]", "no prompt file 'gone.md'"),
        ("stages: [{type: agent, prompt: Do it now}]", "needs a line break"),
        ("stages: [{include: p}]", "includes itself"),
        ("{stage-definitions: {a: {type: b}, b: {type: a}}, stages: [{type: a}]}", "calls itself"),
        (
            "{stage-definitions: {a: {type: exec, out: {k: 'git://range'}}}, stages: [{type: a}]}",
            "may not have 'out'",
        ),
        ("stages: [{type: verify}]", "needs the option 'cmds' and a prompt"),
        ("stages: [{type: exec, max_concurrent: 2}]", "only a parallel group"),
        ("stages: [{type: exec, verify: 'true'}]", "only an agent stage"),
        ("stages: [{type: sequence, allowed_paths: [a], body: [{type: exec}]}]", "only an agent stage"),
        ("stages: [{type: exec, options: {cwd: x}}]", "built-in word"),
        ("stages: [{type: exec, out: {k: notes.md}}]", "is not a URI"),
        (
            "stages: [{type: exec, out: {k: 'file://session/a'}}, {type: exec, out: {k: 'file://session/b'}}]",
            "binds 'k' already",
        ),
        ("stages: [{parallel: [{parallel: [{type: exec}]}]}]", "inside another"),
        ("stages: [{parallel: [{name: a, type: exec}, {name: a, type: exec}]}]", "a name of its own"),
        ("stages: [{type: loop, max-iterations: 0, body: [{type: exec}]}]", "max-iterations"),
        ("{default_client: 'cluade:x', stages: [{type: exec}]}", "did you mean 'claude'"),
        (
            "{bootstrap: {source: {wait: {type: string}}}, stages: [{type: exec}]}",
            "clashes with the flag --wait",
        ),
    ],
)
def test_a_bad_file_is_refused(here, text, said):
    here.write(P, text)
    assert said in refusal(P)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{base_reff: x, stages: [{type: exec}]}", "did you mean 'base_ref'"),
        ("stages: [{type: exec, skip_if_exist: k}]", "did you mean 'skip_if_exists'"),
        (
            "stages: [{type: sequence, max-iterations: 2, body: [{type: exec}]}]",
            "'max-iterations' is ignored",
        ),
        ("stages: [{type: loop, out: {k: 'git://range'}, body: [{type: exec}]}]", "'out' is ignored"),
        ("stages: [{type: loop, body: [{type: exec, bind: {a: 'artifact://a'}}]}]", "'stop_when_exists'"),
        (
            "{stage-definitions: {a: {stages: [{type: exec, options: {cmds: ['ls {{options.x}}/']}}]}},"
            " stages: [{type: a}]}",
            "is given no {{options.x}}",
        ),
        ("""stages: [{type: agent, prompt: "x\\n", verify: 'ls {cwd}'}]""", "{cwd} is not filled"),
        ("stages: [{type: exec, options: {cmd: [x]}}]", "did you mean 'cmds'"),
        ("stages: [{type: exec, options: {cmds: ['ls {artifacts_dir}']}}]", "did you mean 'artifact_dir'"),
        ("stages: [{type: github-wait-copilot, options: {intervall: 1}}]", "did you mean 'interval'"),
        (
            "{stage-definitions: {a: {type: exec}}, stages: [{type: a, options: {x: y}}]}",
            "'options' is ignored",
        ),
    ],
)
def test_a_typo_gets_a_warning(here, text, said):
    here.write(P, text)
    assert said in "".join(warnings(P))


def test_definitions_that_multiply_are_refused_quickly(here):
    levels = "".join(f"  d{n}: {{stages: [{{type: d{n + 1}}}, {{type: d{n + 1}}}]}}\n" for n in range(40))
    here.write(P, f"stages: [{{type: d0}}]\nstage-definitions:\n{levels}  d40: {{type: exec}}\n")
    assert "limit of 10,000 stages" in refusal(P)


def test_gremlins_own_api(here):
    assert Client.parse("openai:gpt-4o") == Client("openai", "gpt-4o")
    for bad in ("nobody:x", "claude"):
        with pytest.raises(ValueError, match=bad.partition(":")[0]):
            Client.parse(bad)
    here.write(
        P,
        '{inputs: {in: {T: topic}}, stages: [{name: ask, type: agent, in: {t: topic}, prompt: "On {t}\\n"}]}',
    )
    assert Pipeline.from_yaml(P).name == "p"
    client = FakeClient(fixtures={"ask": [{"type": "result", "result": "Done", "total_cost_usd": 0.25}]})
    assert asyncio.run(run_pipeline(P, argv=["--topic", "bees"], gremlin_id="g1", client=client)) == 0
    assert [call[:3] for call in client.calls] == [("On bees\n", "ask", "sonnet")]
    assert treadle.status("g1").usage.cost_usd == 0.25
    with pytest.raises(KeyError):
        asyncio.run(client.run("x", label="other"))
