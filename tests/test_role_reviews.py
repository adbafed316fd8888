"""`roles`: what the advisor is shown, what is kept of its advice, and how that is applied."""

import json
import os
import pty
import subprocess

import pytest
from harness import script

from treadle import Refused
from treadle.api import roles
from treadle.api.ask import Unanswered
from treadle.formats.editing import edit_yaml

pytest_plugins = ["inprocess"]

ROLE = ".promptgrinder/roles/lending.yaml"
TEXT = """\
# Loans and fines.
id: lending
allowed_paths:
  - lending/**  # the rules
  # on its way out
  - legacy/**
description: Owns loans.
owner: the desk
"""
ADVISOR = "cmd:advisor"


def advice(operation, field, value, cites="README.md", role="lending"):
    return {
        "id": "r",
        "role_id": role,
        "operation": operation,
        "field": field,
        "value": value,
        "confidence": "high",
        "explanation": "It is so.",
        "evidence": [{"path": cites, "fact": "It says so."}],
    }


MIXED = [
    advice("append", "quality_gates", "make lint"),
    advice("set", "description", "Owns loans: and fines."),
    advice("remove", "allowed_paths", "legacy/**"),
    advice("set", "name", "Loans"),
    advice("set", "name", "Lending"),
]


@pytest.fixture
def library(here):
    here.commit(
        {
            "README.md": "Uses **PostgreSQL**, with good fines. Run `make lint`.\n",
            "fines/rates/a.py": "",
            ".promptgrinder/project.yaml": "roles: [lending]\n",
            ROLE: TEXT,
        }
    )
    advises(here, *MIXED)
    return here


def advises(project, *recommendations):
    answer = json.dumps({"recommendations": recommendations})
    (project.outside / "answer").write_text(f"Here it is:\n```json\n{answer}\n```\n")
    code = 'cat > "$OUT/prompt"; { pwd; ls -A; } >> "$OUT/calls"; cat "$OUT/answer"'
    script(project.bin / "advisor", code)


def ids(review, kind):
    return [item.id for item in review.items if item.kind == kind]


def test_from_advice_to_an_edited_role(library):
    made = library.treadle("roles", "enhance", "--agent", ADVISOR, "--json").json
    classes = [item["class"] for item in made["items"]]
    assert classes == ["addition", "replacement", "removal", "conflict", "conflict"]
    assert (made["state"], library.dirt) == ("pending", [])
    assert "- Owns loans.\n  + Owns loans: and fines." in library.treadle("roles", "review", "latest").out
    assert "--safe" in library.treadle("roles", "apply", "latest", code=2).err
    library.treadle("roles", "apply", made["id"][:4], "--safe")
    assert library.read(ROLE) == TEXT + "quality_gates:\n- make lint\n"
    assert "partial" in library.treadle("roles", "reviews").out
    rest = ",".join(item["id"] for item in made["items"][1:4])
    assert library.treadle("roles", "apply", "--selected", rest, "--json").json["state"] == "applied"
    edited = TEXT.replace("  - legacy/**\n", "").replace("Owns loans.", "'Owns loans: and fines.'")
    assert library.read(ROLE) == edited + "quality_gates:\n- make lint\nname: Loans\n"
    assert len(library.calls) == 1


def test_the_advisor_sees_excerpts_and_not_the_repository(library, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-very-secret-value")
    (library.outside / "private").write_text("a private note")
    (library.root / "CONTRIBUTING.md").symlink_to(library.outside / "private")
    library.write(".gitignore", "NOTES.md\n")
    library.write("../home/.config/git/ignore", "*.local.md\n")
    for name in ("NOTES.md", "CLAUDE.local.md"):
        library.write(name, "a private note")
    library.write("Makefile", f"test:\n\tcd {library.root} && deploy a-very-secret-value\n")
    for number in range(30):
        library.write(f"docs/{number}.md", "é" * 20_000)
    roles.enhance(agent=ADVISOR)
    prompt = (library.outside / "prompt").read_text()
    assert "PostgreSQL" in prompt and "Owns loans." in prompt and "[masked:DEPLOY_TOKEN]" in prompt
    assert "a private note" not in prompt and str(library.root) not in prompt
    assert 250 << 10 < len(prompt.encode()) < 262 << 10
    (folder,) = library.calls
    assert not os.path.exists(folder)


def test_only_grounded_advice_is_kept(library):
    ungrounded = [
        advice("append", "technology", "Go"),
        advice("append", "quality_gates", "make lin"),
        advice("append", "quality_gates", "make lint && make deploy"),
        *(advice("append", "allowed_paths", p) for p in ("**", "billing/**", "good/**", "../fines/**")),
        advice("append", "technology", "PostgreSQL", cites="NOWHERE.md"),
        advice("append", "technology", "PostgreSQL") | {"evidence": []},
        advice("append", "technology", "PostgreSQL", role="../other"),
        advice("append", "description", "More."),
        advice("set", "id", "other"),
        advice("set", "name", "\x1b[2J"),
        "nonsense",
    ]
    advises(
        library,
        *ungrounded,
        advice("append", "technology", ["postgresql", "postgresql"]),
        advice("set", "allowed_paths", ["lending/**", "fines/rates/"]),
        advice("set", "description", "Owns loans."),
    )
    review, _ = roles.enhance(agent=ADVISOR)
    assert len(review.dropped) == len(ungrounded)
    assert [(item.kind, item.old, item.new) for item in review.items] == [
        ("addition", None, "postgresql"),
        ("addition", None, "fines/rates/**"),
        ("removal", "legacy/**", None),
    ]


@pytest.mark.parametrize("changed", [ROLE, "README.md"])
def test_a_stale_review_is_refused_until_it_is_refined(library, changed):
    before, _ = roles.enhance(agent=ADVISOR)
    library.write(changed, library.read(changed) + "# more\n")
    assert roles.review().state == "stale"
    with pytest.raises(Refused, match="roles refine"):
        roles.apply(safe=True)
    assert "make lint" not in library.read(ROLE)
    assert [item.id for item in roles.refine().items] == [item.id for item in before.items]
    assert roles.apply(safe=True).state == "partial"
    assert len(library.calls) == 1


def test_what_cannot_be_applied_changes_nothing(library):
    advises(library, *MIXED, advice("remove", "allowed_paths", "lending/**"))
    review, _ = roles.enhance(agent=ADVISOR)
    for selected, why in [
        (ids(review, "conflict"), "conflict"),
        (ids(review, "removal"), "every file"),
        (["nope"], "no open item"),
    ]:
        with pytest.raises(Refused, match=why):
            roles.apply(safe=True, selected=selected)
    assert library.treadle("roles", "reject", review.id, "--json").json["state"] == "rejected"
    with pytest.raises(Refused, match="rejected"):
        roles.apply(safe=True)
    assert library.dirt == []


def test_apply_all_leaves_removals_and_conflicts(library):
    made = library.treadle("roles", "enhance", "--apply-all", "--json", TREADLE_AGENT=ADVISOR).json
    assert [item["class"] for item in made["items"] if item["applied"]] == ["addition", "replacement"]


def test_the_advisor_is_warned_of_like_any_agent(library):
    _, warnings = roles.enhance(agent=ADVISOR, effort="high")
    assert "cmd has no 'effort'" in str(warnings[0]) and "read-only" in str(warnings[1])


def test_a_terminal_is_asked(library):
    ours, theirs = pty.openpty()
    os.write(ours, b"safe\n")
    argv = ["treadle", "roles", "enhance", "--agent", ADVISOR]
    subprocess.run(argv, stdin=theirs, stdout=theirs, check=True, timeout=120)
    assert b"Apply now?" in os.read(ours, 1 << 16)
    assert "make lint" in library.read(ROLE)
    os.close(ours)
    os.close(theirs)


def test_an_advisor_that_fails_leaves_no_review(library):
    assert "It said: Sorry" in library.treadle("roles", "enhance", "--agent", "cmd:echo Sorry", code=1).err
    library.treadle("roles", "enhance", "--agent", "cmd:no-such-advisor", code=2)
    library.config(idle_timeout="100ms")
    with pytest.raises(Unanswered, match="silent"):
        roles.enhance(agent="cmd:sleep 600")
    assert roles.reviews() == []


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("\ufeffa:\r\n- x\r\nb: 1", {"append": "no"}, "\ufeffa:\r\n- x\r\n- 'no'\r\nb: 1\r\n"),
        ("---\na: [x, y]  # why\nb:\n", {"remove": "x"}, "---\n# why\na:\n- y\nb:\n"),
        ("a:\n  - 'x # y'  # why\n  - z\n", {"remove": "x # y"}, "a:\n  # why\n  - z\n"),
        ("a:\n  - x\nb: 01\n", {"remove": "x"}, "a: []\nb: 01\n"),
        ("a: x\n", {"append": "é"}, "a:\n- x\n- é\n"),
        ("a: >\n  x\n\n  y\n\n# next\nb: 1\n", {"put": "z"}, "a: z\n\n# next\nb: 1\n"),
        ("a: &both\n- x\nb: *both\n", {"append": "y"}, None),
        ("{a: x, b: y}\n", {"put": "z"}, None),
    ],
)
def test_an_edit_changes_one_key_or_nothing(before, change, after):
    if after:
        assert edit_yaml(before, ["a"], **change) == after
    else:
        with pytest.raises(ValueError, match="cannot edit"):
            edit_yaml(before, ["a"], **change)
