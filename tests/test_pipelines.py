"""Running gremlins pipelines."""

import json
import signal
from pathlib import Path

from harness import eventually
from pipelines import stages

HOSTILE = 'it\'s $(touch marker); "x"'


def test_the_older_grammar(pipes):
    pipes.stage("notes", 'echo "on it" > "$A/notes.md"')
    pipes.stage("agent", "touch spelt")
    pipes.write(".gremlins/respell.md", "Respell, in pass {loop_iteration} of {name}. {n}")
    pipes.pipeline("stages: [{name: publish, type: exec, options: {cmds: [echo done]}}]", "publish")
    run = pipes.go(
        """
        inputs: {in: {TOPIC: "topic?docs", DUE: due_date}}
        stages:
          - name: notes
            type: agent
            in: {t: topic, due: due_date, none: "nothing?fallback"}
            out: {notes: file://session/notes.md}
            prompt: |
              Write on {t} by {due}, {none}, ${t} {unknown}.
          - type: loop
            max-iterations: "4"
            body:
              - {name: spell, type: exec, out: {status: file://session/s}, options: {cmds: [test -e spelt]}}
              - {type: agent, in: {n: notes}, prompt: respell.md}
          - {type: sequence, body: [{include: publish}]}
          - {type: exec, skip_if_exists: notes, options: {cmds: ["false"]}}
        """,
        "--due-date",
        "{t}",
    )
    assert pipes.sent("notes") == "Write on docs by {t}, fallback, ${t} {unknown}.\n"
    assert pipes.sent("agent") == "Respell, in pass 1 of agent. on it\n\n"
    assert stages(run) == {
        "notes": "passed",
        "loop/1/spell": "passed",
        "loop/1/agent": "passed",
        "loop/2/spell": "passed",
        "sequence/publish": "passed",
        "exec": "skipped",
    }
    assert "add --all &&" in run.json["next"]
    assert "exit 1, which its pipeline acts on" in pipes.treadle("status").out
    assert "publish │ done" in run.err and "{unknown} has no value" in run.err
    assert run.json["branch"] == f"treadle/{run.json['id']}" and pipes.dirt == ["?? .gremlins/"]
    listed = pipes.treadle("artifacts", run.json["id"][1:], "--json").json
    assert Path(next(one["path"] for one in listed if one["key"] == "notes")).read_text() == "on it\n"


def test_the_newer_grammar(pipes):
    pipes.write("brief.txt", '{"a": {"b": "deep"}}')
    pipes.stage("agent", "touch spelt")
    run = pipes.go(
        """
        bootstrap:
          source: {brief: {type: [filepath, string]}, other: {type: string, optional: true}}
          cmds: [echo setup >> "$OUT/notes"]
          env: export FROM_SCRIPT=$GREMLINS_GREMLIN_ID
          launch_cmds:
            - 'gremlins:bind_artifact("artifact://brief.md", brief)'
            - 'gremlins:bind_artifact("artifact://other.md", other)'
            - echo "$FROM_SCRIPT" "[{other}]" "${brief##*/}" >> "$OUT/notes"
        stages:
          - type: loop
            stop_when_exists: "artifact://{loop_iter}/ok"
            body:
              - type: exec
                bind: {"ok?": "artifact://{loop-iter}/ok"}
                options: {cmds: ['test -e spelt && echo y > "{ok}" || true']}
              - type: agent
                skip_if_exists: "artifact://{loop_iter}/ok"
                interpolation:
                  b: content("artifact://brief.md", "a.b")
                  the-path: artifact://brief.md
                  o: content("artifact://other.md")?
                  sha: content("artifact://base_sha")
                prompt: "{b} {the_path} [{o}] {sha}\\n"
        """,
        "--brief=brief.txt",
        "--gremlin-id",
        "My_run-1",
    )
    brief = pipes.state / "runs/My_run-1/artifacts/brief.md"
    assert pipes.sent("agent") == f"deep {brief} [] {pipes.git('rev-parse', 'HEAD')}\n"
    assert pipes.noted() == ["setup", "My_run-1", "[]", "brief.txt"]
    assert pipes.calls == ["loop/1/agent"] and stages(run)["loop/2/exec"] == "passed"
    assert "already" in pipes.go(None, "--brief=x", "--id=My_run-1", code=2).err


def test_a_value_is_data(pipes):
    (pipes.outside / "value").write_text(HOSTILE)
    run = pipes.go(
        """
        stages:
          - {type: exec, out: {v: file://session/v}, options: {cmds: ['cp "$OUT/value" {artifact_dir}/v']}}
          - type: exec
            in: {v: v}
            options:
              cmds:
                - printf '%s\\n' {v} "{v}" '{v}' "$v" > "$OUT/got"  # a comment
                - |
                  cat <<'EOF' >> "$OUT/got"
                  {v}
                  EOF
                - echo end >> "$OUT/got"
        """
    )
    assert (pipes.outside / "got").read_text().splitlines() == [HOSTILE] * 5 + ["end"]
    assert not list(pipes.outside.rglob("marker")) and run.json["state"] == "passed"


def test_a_bail_keeps_its_class_and_resume_goes_on_at_that_pass(pipes):
    pipes.stage(
        "fix",
        'echo x >> fixes; [ "$TREADLE_STEP" != check/2/fix ] || [ -e "$OUT/ok" ] || echo "BAIL: security: a: b"',
    )
    run = pipes.go(
        """
        stages:
          - name: check
            type: loop
            max-iterations: 5
            body:
              - {type: exec, out: {status: file://session/s}, options: {cmds: ['echo t >> "$OUT/notes"', 'test $(wc -l < fixes) = 3']}}
              - {type: sequence, name: s, body: [{name: pre, type: exec, options: {cmds: ['echo pre >> "$OUT/notes"']}}]}
              - {name: fix, type: agent, prompt: "Fix it.\\n"}
        """,
        code=3,
    )
    facts = [run.json[key] for key in ("state", "stage", "bail_class", "bail_detail", "external_outcome")]
    assert facts == ["blocked", "check/2/fix", "security", "a: b", None]
    assert "dead:bailed:security" in pipes.treadle().out
    assert pipes.treadle("skip", "--json").json["external_outcome"] == "abandoned"
    (pipes.root / ".gremlins/p.yaml").unlink()
    (pipes.outside / "ok").touch()
    assert pipes.resume().json["bail_class"] is None
    assert pipes.noted() == ["t", "pre", "t", "pre", "t"]
    assert pipes.calls == ["check/1/fix", "check/2/fix", "check/2/fix"]
    assert "only one that has bailed" in pipes.treadle("ack", code=2).err


def test_how_a_command_ends(pipes):
    run = pipes.go(
        """
        stages:
          - {name: slow, type: exec, out: {status: file://session/s}, options: {cmds: [sleep 30], timeout: 0.2}}
          - type: loop
            max-iterations: 2
            body: [{type: exec, in: {s: status?none}, out: {status: file://session/s}, options: {cmds: ['test -e "$OUT/a"']}}]
          - name: refuse
            type: exec
            out: {bail: file://session/why}
            options: {cmds: ['test -e "$OUT/b" || { echo not today > {artifact_dir}/why; exit 2; }']}
          - {name: newer, type: exec, out: {made: file://session/made}, options: {cmds: ['echo oops', 'test -e "$OUT/c"']}}
        """,
        code=3,
    )
    assert (run.json["stage"], run.json["bail_detail"]) == ("loop", "loop exhausted 2 iterations")
    (pipes.outside / "a").touch()
    run = pipes.resume(code=3)
    assert (run.json["stage"], run.json["bail_detail"], stages(run)["loop/3/exec"]) == (
        "refuse",
        "not today",
        "passed",
    )
    (pipes.outside / "b").touch()
    run = pipes.resume(code=1)
    assert (run.json["bail_class"], run.json["bail_detail"]) == ("other", "exit 1: oops")
    assert pipes.artifact(run, "exec-newer.log") == "oops\n"
    (pipes.outside / "c").touch()
    assert "its output made is missing" in pipes.resume(code=1).json["reason"]
    assert "cannot be landed" in pipes.treadle("land", code=2).err


PARALLEL = """
    stages:
      - {type: exec, out: {seed: file://session/seed}, options: {cmds: ['echo s > {artifact_dir}/seed']}}
      - name: looks
        %s
        parallel:
          - &look {name: tone, type: agent, in: {s: seed}, out: {found: file://session/found.md}, prompt: "Look at {s}\\n"}
          - {<<: *look, name: links%s}
      - {type: exec, in: {a: found/tone?, b: found/links?, c: found?}, options: {cmds: ['echo {a} {b} {c} > "$OUT/notes"']}}
"""


def test_parallel_children_bring_back_artifacts_and_keep_their_code(pipes):
    pipes.stage(
        "tone", 'echo "$GREMLINS_GREMLIN_ID" > "$A/found.md"; echo x > code.txt; git add .; git commit -qm x'
    )
    pipes.stage("links", 'echo links > "$A/found.md"; [ -e "$OUT/ok" ] || echo "BAIL: other: later"')
    run = pipes.go(PARALLEL % ("", ""), code=3)
    assert stages(run)["looks/tone"] == "passed" and run.json["stage"] == "looks/links"
    (pipes.outside / "ok").touch()
    run = pipes.resume()
    assert sorted(pipes.calls) == ["looks/links", "looks/links", "looks/tone"]
    assert pipes.noted() == [f"{run.json['id']}--looks--tone", "links"]
    (ref,) = [ref for ref in pipes.kept() if "rescued" in ref]
    assert pipes.files(ref) == ["code.txt"] and not Path(run.json["workdir"], "code.txt").exists()
    assert len(pipes.git("worktree", "list").splitlines()) == 2


def test_parallel_policies(pipes):
    pipes.stage("tone", 'echo tone > "$A/found.md"')
    pipes.stage("links", "sleep 60")
    run = pipes.go(PARALLEL % ("bail_policy: all", ", timeout_seconds: 3"))
    assert stages(run)["looks/links"] == "failed" and pipes.noted() == ["tone"]
    pipes.stage("tone", 'echo "BAIL: secrets: no"')
    run = pipes.go(PARALLEL % ("cancel_on_bail: true", ""), code=3)
    assert (run.json["bail_class"], stages(run)["looks/links"]) == ("secrets", "pending")
    assert not pipes.processes()


def test_an_agent_stage_has_a_slices_contract_and_a_person_has_a_say(pipes):
    pipes.stage("work", '[ "$TREADLE_ATTEMPT" = 1 ] && echo no > a.txt || echo yes > a.txt')
    pipes.stage("stray", "echo x > secret.txt")
    run = pipes.go(
        """
        stages:
          - {name: work, type: agent, prompt: "Work.\\n", verify: grep yes a.txt, allowed_paths: [a.txt]}
          - {type: git-commit}
          - {type: approval}
          - {name: stray, type: agent, prompt: "Stray.\\n", forbidden_paths: [secret.txt]}
        """,
        code=3,
    )
    assert run.step("work")["proof"] == "checked" and len(run.attempts("work")) == 2
    assert run.json["state"] == "waiting" and "+yes" in run.step("approval")["approval"]["diff"]
    pipes.treadle("approve")
    assert "forbidden" in pipes.resume(code=1).json["reason"]


def test_local_from_instructions_to_land(pipes):
    pipes.config(verify="! grep -rq BUG --include=*.txt .")
    pipes.commit()
    pipes.stage("plan", 'printf "# Greet people\\n\\nAdd hello.\\n" > "$A/plan.md"')
    pipes.stage("implement", "echo BUG > hello.txt; mkdir __pycache__; touch __pycache__/x.pyc")
    pipes.stage("review-code", 'echo "No findings." > "$A/review-code-cmd.md"')
    pipes.stage("verify", "echo hello > hello.txt")
    assert "\nreview-code " in pipes.treadle("artifacts", "local").out
    assert "--plan or --instructions" in pipes.treadle("launch", "local", "--agent=cmd:agent", code=2).err
    out = pipes.treadle("launch", "local", "-c", HOSTILE, "--agent=cmd:agent", "--wait", "--print-id-only")
    run = pipes.treadle(out.out.strip(), "--json")
    assert HOSTILE in pipes.sent("plan") and "Add hello." in pipes.sent("implement")
    assert "No findings." in pipes.sent("address-code") and "grep -rq BUG" in pipes.sent("verify")
    assert (run.json["description"], run.step("verify")["proof"]) == ("Greet people", "checked")
    assert "warning" not in pipes.treadle("events").out
    assert "2 with no proof, 2 by others" in pipes.treadle("audit", run.json["branch"]).out
    assert "you are in it" in pipes.treadle("land", code=2, cwd=run.json["workdir"]).err
    pipes.commit({"other.md": "x"})
    assert "--squash" in pipes.treadle("land", code=1).err
    pipes.treadle("land", "--squash")
    assert pipes.files() == ["hello.txt"] and pipes.git("log", "-1", "--format=%s") == "feat: Greet people"
    assert not Path(run.json["workdir"]).exists() and "No run matches" in pipes.treadle().out
    *before, squashed = pipes.treadle("audit", "--json").json
    assert {one["run"] for one in before} == {None} and squashed["run"] == run.json["id"]


def test_a_graft_a_command_that_leaves_the_branch_and_a_land_block(pipes):
    pipes.pipeline(
        "stages: [{type: exec, options: {cmds: [git commit -q --allow-empty -m grafted]}}]", "more"
    )
    run = pipes.go(
        """
        stages:
          - type: exec
            out: {span: git://range}
            options: {cmds: [git checkout -q -b side, git commit -q --allow-empty -m first]}
        land: {in: {subject: span.0.subject}, options: {cmds: ['test -e "$OUT/ok"', 'echo {subject} "${PWD##*/}"']}}
        """
    )
    assert stages(pipes.resume("--graft", "more")) == {"exec": "passed", "graft-1/exec": "passed"}
    assert pipes.git("log", "-2", "--format=%s", f"treadle/{run.json['id']}").split() == ["grafted", "first"]
    assert "block failed" in pipes.treadle("land", code=1).err and Path(run.json["workdir"]).exists()
    (pipes.outside / "ok").touch()
    assert "first my repo" in pipes.treadle("land").out and not Path(run.json["workdir"]).exists()


def test_the_env_file_is_sourced_once_it_is_trusted(pipes):
    secret = "s3cr3t-value-of-ours"
    pipes.write(".gremlins/env", f"DEMO_TOKEN={secret}\r\nexport WHERE=$PWD\r\n")
    text = """stages: [{type: exec, options: {cmds: ['echo "$DEMO_TOKEN in ${WHERE##*/}."']}}]"""
    assert "[masked:DEMO_TOKEN] in my repo." in pipes.go(text).err
    pipes.commit()
    pipes.git("remote", "add", "origin", str(pipes.outside / "nowhere"))
    assert "--trust-env" in pipes.go(code=2).err
    pipes.go(None, "--trust-env")
    pipes.go()
    pipes.write(".gremlins/env", "false")
    assert "sourcing it failed" in pipes.go(None, "--trust-env", code=2).err
    assert len(pipes.git("worktree", "list").splitlines()) == 4


def test_the_fleet(pipes):
    assert "no runs yet" in pipes.treadle().out and not pipes.state.exists()
    pipes.pipeline(
        """stages: [{name: nap, type: exec, options: {cmds: ['touch "$OUT/$TREADLE_RUN"', sleep 60]}}]"""
    )
    first = pipes.treadle("launch", "p", "--description", "A nap", "--print-id").out.strip()
    second = pipes.start("run", ".gremlins/p.yaml", "--id", "second")
    pipes.wait_for(first)
    pipes.wait_for("second")
    second.send_signal(signal.SIGKILL)
    second.communicate()

    def liveness(*flags, **env):
        return {run["id"]: run["liveness"] for run in pipes.treadle("--json", *flags, **env).json["gremlins"]}

    assert liveness() == {first: "running", "second": "dead:crashed"}
    assert list(liveness("--stalled", "--here", "--since=5m", "--pipeline=p", BG_STALL_SECS="0.001")) == [
        first
    ]
    assert pipes.treadle("--running").out.splitlines()[1].split()[:4] == ["p", first, "nap", "running"]
    pipes.treadle("stop", first)
    assert liveness("--dead")[first] == "dead:exit 130"
    eventually(lambda: not pipes.processes())
    pipes.treadle("clean", "--failed", "--state", "--yes")
    assert not liveness("--recent")


def test_a_command_client_may_print_stream_json(pipes):
    result = json.dumps({"type": "result", "result": "BAIL: other: seen", "total_cost_usd": 0.5})
    pipes.stage("agent", f"echo '{result}'")
    pipes.pipeline(
        '{default_client: "cmd:agent --output-format stream-json", stages: [{type: agent, prompt: "Go\\n"}]}'
    )
    run = pipes.treadle("run", "p", "--json", code=3)
    assert (run.json["bail_detail"], run.json["usage"]["cost_usd"]) == ("seen", 0.5)
    assert json.loads(pipes.artifact(run, "stream-agent.jsonl").splitlines()[-1])["type"] == "result"


def test_a_redo_reaches_into_loops_and_groups_that_are_over(pipes):
    pipes.stage("a", 'grep -c g/a "$OUT/calls" > "$A/found"; echo x > "$A/a"')
    pipes.stage("b", 'echo b > "$A/found"')
    run = pipes.go(
        """
        stages:
          - name: l
            type: loop
            stop_when_exists: found/a
            body:
              - {name: t, type: agent, prompt: "Go.\\n"}
              - {name: loose, type: exec, options: {cmds: [touch loose.txt]}}
              - name: g
                parallel:
                  - &one {name: a, type: agent, out: {found: file://session/found}, prompt: "Go.\\n"}
                  - {<<: *one, name: b}
          - {name: z, type: exec, in: {a: found/a, b: found/b}, options: {cmds: ['echo {a} {b} >> "$OUT/notes"']}}
        """
    )
    assert "will not see the uncommitted loose.txt" in run.err
    run = pipes.resume("--redo=l/1/t", "--redo=l/1/g/a", "--redo=z")
    assert set(stages(run).values()) == {"passed"} and pipes.calls[3:] == ["l/1/t", "l/1/g/a"]
    assert pipes.noted() == ["1", "b", "2", "b"]


def test_odd_commands_and_odd_artifacts(pipes):
    secret = "s3cr3t-value-of-ours"
    run = pipes.go(
        """
        stages:
          - type: exec
            out: {description: file://session/d, status: file://session/s}
            options:
              cmds:
                - "# only a comment"
                - true &
                - printf 'a\\377\\0z' > {artifact_dir}/bytes;
                - printf '%050d%s' 0 "$MY_TOKEN" > {artifact_dir}/d
                - exit 7
          - {type: agent, in: {v: file://session/bytes}, prompt: "{v}\\n"}
          - {type: exec, out: {k: file://session/d/under}}
        """,
        code=1,
        MY_TOKEN=secret,
    )
    assert pipes.sent("agent") == "a\ufffd\ufffdz\n" and secret[:8] not in run.text
    assert "exit 7, so the status is needs_fix" in run.err and run.json["stage"] == "exec-2"
    assert "the folder for file://session/d/under cannot be made" in run.json["reason"]


def test_a_graft_takes_the_inputs_that_the_run_lacks(pipes):
    text = """
        inputs: {in: {A: "repo", B: "%s"}}
        stages: [{type: exec, in: {a: repo, b: %s}, options: {cmds: ['echo {a} {b} >> "$OUT/notes"']}}]
    """
    pipes.pipeline(text % ("mood?calm", "mood"))
    pipes.pipeline(text % ("topic", "topic"), "more")
    assert "echo {a}" in pipes.treadle("launch", "p", "--repo", "our/app", "--dry-run").out
    pipes.treadle("launch", "p", "--repo", "our/app", "--wait")
    assert "needs --topic" in pipes.resume("--graft", "more", code=2).err
    assert "keeps the inputs" in pipes.resume("--input", "mood=x", code=2).err
    pipes.resume("--graft", "more", "--topic", "bees")
    assert pipes.noted() == ["our/app", "calm", "our/app", "bees"]


def test_verify_and_amend_go_by_the_frozen_plan_and_the_runs_worktree(pipes):
    pipes.stage("work", 'touch feature "$A/note"')
    run = pipes.go(
        """
        inputs: {in: {T: topic}}
        stages:
          - type: loop
            stop_when_exists: artifact://never
            body:
              - {name: work, type: agent, prompt: "Go.\\n", verify: 'ls feature "$GREMLINS_ARTIFACT_DIR/note"'}
              - {type: approval, in: {t: topic}, prompt: "Are the {t} right?\\n"}
        """,
        "--topic=bees",
        code=3,
    )
    assert "Are the bees right?" in run.err
    pipes.treadle(
        "amend", run.json["id"], "loop/1/work", "--add-file=more", "--reason=why", "--persist", code=2
    )
    (pipes.root / ".gremlins/p.yaml").unlink()
    pipes.treadle("verify", run.json["id"])
    pipes.treadle("amend", run.json["id"], "loop/1/work", "--add-file=more", "--reason=why")
    pipes.treadle("approve")
    assert stages(pipes.resume(code=1))["loop/2/work"] == "failed"


def test_a_misspelt_input_gets_the_nearest_one(project):
    assert (
        "did you mean '--instructions'?" in project.treadle("launch", "local", "--instrctions=x", code=2).err
    )
