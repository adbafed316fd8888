"""Substitution. Fuzzed text is only scanned: bash is given scripts that are put together from `GRAMMAR`."""

import os
import random
import re
import subprocess
from contextlib import suppress

from treadle.plan.shell_words import with_values
from treadle.plan.words import Words

PIECES = [
    "{v}",
    "{n}",
    "$(",
    "$((",
    "${",
    "$'",
    "<<E",
    "\nE\n",
    "<<-'E'",
    "[[ ",
    " ]]",
    " -eq ",
    "case ",
    "`",
]
#: Each @name is replaced by one of its forms. The first of each ends the descent.
GRAMMAR = {
    "command": [
        "printf %s @word",
        "printf %s @word; printf %s @word",
        "( @command\n)",
        "{ @command\n}",
        "# it's \"a ) comment\n@command",
        "case x in x) @command\n;; esac",
        "case x in (y) ;; (x|case) @command\n;; esac",
        "if case x in x) :;; esac; then @command\nfi",
        "! case x in y) ;; esac; @command",
        ": case esac $((1 << 2)) ${#x} a#b; @command",
        'x=@word; printf %s "$x"',
        'x=(@word); printf %s "${x[0]}"',
        'u=; printf %s "${u[0]:-@quoted}"',
        "cat <<< @word",
        "cat <<E@level\n@quoted\nE@level\n:",
        "cat <<-'E@level'\n\t@literal\n\tE@level\n:",
        "cat <( @command\n)",
        "[[ @word == {v} ]]; printf %s @word",
    ],
    "word": [
        "{v}",
        "@word@word",
        "'@literal'",
        '"@quoted"',
        "$'\\'{v}'",
        "${u:-@word}",
        "\\'",
        '\\"',
        "\\\\",
        "a",
    ],
    "quoted": [
        "{v}",
        "@quoted@quoted",
        "$( @command\n)",
        "${u:-{v}}",
        '${u:-"@quoted"}',
        "\\\\",
        "\\$",
        "# ",
    ],
    "literal": ["{v}", "@literal@literal", '"', "\\", "$x", "`", " ", "$(", "#"],
}
GRAMMAR["quoted"] += ["`printf %s {v}`", "`printf %s '{v}'`", '`printf %s "{v}"`', "${e/e/{v}}", "${e#{v}}"]
HOSTILE = [
    "'",
    '"',
    "\\",
    "\n",
    " ",
    "$x",
    "`touch marker`",
    "$(touch marker)",
    "*",
    "&",
    "{v}",
    "\nE1\n",
    "}",
]


def check(data):
    text = data.decode(errors="replace")
    assert Words({}).fill(text) == text == Words({"v": "{v}"}).fill(text)
    with suppress(ValueError):
        assert with_values(text, Words({})).text == f"exec </dev/null; {text}"
        one, other = (with_values(text, Words({"v": value, "n": "1"})) for value in ("a", "$(b)"))
        assert one.text == other.text, "a value has entered the script"
    if (dice := random.Random(data)).random() > 0.97:
        _against_bash(_grown("@command", dice), "".join(dice.choices(HOSTILE, k=4)) + ".")


def _grown(form, dice, level=0):
    def part(found):
        forms = GRAMMAR.get(found[1], [str(level)])
        return _grown(dice.choice(forms) if level < 6 else forms[0], dice, level + 1)

    return re.sub("@(command|word|quoted|literal|level)", part, form)


def _against_bash(text, value):
    """It must print what it prints with a plain word typed in place of each `{v}`."""
    typed = _bash(text.replace("{v}", "@V@"), "")
    if not typed.stderr:
        script = with_values(text, Words({"v": value}))
        given = _bash(script.text, "".join(f"{value}\0" for value in script.values))
        assert not os.listdir(), "the value was run"
        assert given.stdout == typed.stdout.replace("@V@", value), (text, value, given)


def _bash(script, stdin):
    return subprocess.run(["bash", "-c", f"e=e; {script}"], input=stdin, capture_output=True, text=True)
