"""Odd input, most of it found by the fuzzer, and the right value for each."""

import json
import sys
from importlib import import_module
from pathlib import Path

import pytest
from harness import script
from inprocess import refusal
from test_shell_words import shell

import treadle
from treadle.checks.report import read_failure_report, read_report

pytest_plugins = ["inprocess"]
FUZZ = Path(__file__).parents[1] / "fuzz"


@pytest.mark.parametrize("name", ["plans", "reports", "lists", "words", "streams"])
def test_a_fuzz_target_holds_for_its_seeds(tmp_path, monkeypatch, here, name):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    monkeypatch.setattr(sys, "path", [str(FUZZ), *sys.path])
    for seed in (FUZZ / "seeds" / name).iterdir():
        import_module(f"targets.{name}").check(seed.read_bytes())


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ('printf %s "$(if case x in x) :;; esac; then printf %s {v}; fi)"', "a  *"),
        ('printf %s "$(! case x in y) ;; esac; printf %s {v})"', "a  *"),
        ('printf %s "$(echo do case x)<{v}>"', "do case x<a  *>"),
        ('printf %s "$(case=1)<{v}>"', "<a  *>"),
        ('printf %s "${none[0]:-{v}}"', "a  *"),
        ("[[ $(printf %s {v} | wc -c) -eq 4 && -n {v} ]] && printf yes", "yes"),
        ("printf %s x[{v}]=1", "x[a  *]=1"),
    ],
)
def test_a_value_stays_one_word_and_need_be_no_number(tmp_path, text, printed):
    assert shell(text, tmp_path, v="a  *") == printed


@pytest.mark.parametrize(
    "text",
    [
        "a[{v}]=2; echo ${a[1]}",
        "a=([{v}]=2); echo ${a[1]}",
        "set -- 2; echo ${@:{v}}",
        "a=(0 2); echo $[a[0] + a[{v}]]",
        '[[ "{v} + 1" -eq 2 ]] && echo 2',
        "[[ -n x && 1 -eq {v} ]] && echo 2",
    ],
)
def test_more_places_are_arithmetic(tmp_path, text):
    assert shell(text, tmp_path, v="1") == "2\n"
    with pytest.raises(ValueError, match="not a whole number"):
        shell(text, tmp_path, v="a[$(touch marker)]")


def test_a_command_that_is_nested_without_end_is_refused(tmp_path):
    with pytest.raises(ValueError, match="nested too deeply"):
        shell("$(" * 5000, tmp_path)


@pytest.mark.parametrize("form", ["\ufeff{}\r", "\x1b[1;31m{}\x1b[0m", "{}\xa0 "])
def test_what_a_reader_would_not_see_changes_no_report(form):
    assert read_report(form.format("STATUS: BLOCKED")).bad_news == "STATUS: BLOCKED"
    assert read_report(form.format("STATUS: PASS") + "\nNEXT_PROMPT_SAFE: yes").passes
    lines = ["Failure\xa0summary: no key", "Blocking checks:", "- a", "  - b"]
    found = read_failure_report("\n".join(map(form.format, lines)))
    assert found == {"summary": "no key", "blocking_checks": ["a; b"]}


@pytest.mark.parametrize(("place", "said"), [("x" * 300, "cannot read it"), ("~nobody-here/a", "no prompts")])
def test_a_folder_that_cannot_be_is_refused(here, place, said):
    here.write("plan/prompt_runner_packet.md", f"---\nprompt_dir: {place}\n---\n")
    assert said in refusal()


def test_half_of_a_character_beside_a_lists_items_is_refused(here):
    here.write("prd.json", json.dumps({"project": "\ud83d", "userStories": [{"title": "A"}]}))
    assert "half of a character" in refusal("prd.json")


def test_a_task_id_may_stand_before_a_row_of_dashes(here):
    here.write("tasks.md", f"- [ ] T001 A\n- [ ] T002 B\n\nT001 {'- ' * 40}|\nT002 blocks T001\n")
    assert [step.id for step in treadle.load("tasks.md").steps] == ["T002", "T001"]


def test_odd_values_in_an_agents_events_do_not_end_the_run(project):
    """A program in JavaScript that cuts a text short may cut a character in half."""
    usage = {"input_tokens": 10**30, "output_tokens": 3.0}
    done = "Cut \ud83d\nSTATUS: PASS\nNEXT_PROMPT_SAFE: yes"
    events = [
        {"type": "system", "subtype": "init", "session_id": {"a": 1}, "model": ["m"]},
        {"type": "assistant", "message": {"content": [{"text": "Cut \ud83d"}]}},
        {"type": "result", "result": {"a": 1}},
        {"type": "result", "result": done, "usage": usage, "total_cost_usd": float("nan")},
    ]
    (project.outside / "events").write_text("".join(f"{json.dumps(event)}\n" for event in events))
    code = """
        case "$*" in *--help*) echo stream-json --permission-mode --resume --settings; exit;; esac
        case "$1" in -p) touch a; cat "$OUT/events";; esac
    """
    script(project.bin / "claude", code)
    project.step("10-a")
    run = project.run("--agent", "claude", "--sandbox", "danger-full-access", IS_SANDBOX="1")
    assert [run.json["usage"][key] for key in ("input_tokens", "output_tokens", "cost_usd")] == [
        None,
        3,
        None,
    ]
