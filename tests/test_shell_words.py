"""A value reaches a command exactly, and is never run, wherever its word stands."""

import os
import random
import subprocess

import pytest

from treadle.plan.shell_words import with_values
from treadle.plan.words import Words

#: Each prints the value between < and >.
PLACES = [
    "printf %s '<'{v}'>'",
    'printf %s "<{v}>"',
    "printf %s '<{v}>'",
    "printf %s $'\\x3c{v}\\x3e'",
    "head -c -1 <<EOF\n<{v}>\nEOF",
    "head -c -1 <<'EOF'\n<{v}>\nEOF",
    'head -c -1 <<-"E F"\n\t<{v}>\n\tE F',
    "head -c -1 << \\EOF; : <<B\n<{v}>\nEOF\nit's {v}\nB",
    "head -c -1 <<< '<{v}>'",
    "printf %s \"$(printf %s '<{v}>')\"",
    'printf %s "$(printf %s "<{v}>")"',
    "printf %s \"`printf %s '<'{v}'>'`\"",
    'printf %s "$(case x in x) printf %s "<"{v}">";; esac)"',
    "printf %s \"$(cat <<'EOF'\n<{v}>\nEOF\n)\"",
    'printf %s "<${unset:-{v}}>"',
    "printf %s \\<${unset:-{v}}\\>",
    "# it's a \"comment\nprintf %s \\<{v}\\>",
    "x=\\<{v}; : a#'b' $((1 << 2)) \"it's\" \\' ${#x}; printf %s \"$x>\"",
    "show() { printf %s '<{v}>'; }; (show)",
]
PIECES = [
    "'",
    '"',
    "\\",
    "\n",
    " ",
    "\t",
    "$",
    "`",
    "$(touch marker)",
    "`touch marker`",
    "; touch marker",
    "*",
]
PIECES += [
    "${HOME}",
    "{v}",
    "EOF",
    "\nEOF\n",
    "_TREADLE_END",
    "#",
    "!",
    "~",
    "-n",
    "é",
    "\udcff",
    "\r",
    "}",
    ")",
]


def shell(text, cwd, **values):
    script = with_values(text, Words(values))
    stdin = b"".join(os.fsencode(value) + b"\0" for value in script.values)
    done = subprocess.run(["bash", "-c", script.text], input=stdin, cwd=cwd, capture_output=True)
    assert not done.stderr
    return os.fsdecode(done.stdout)


@pytest.mark.parametrize("seed", range(25))
def test_a_value_arrives_exactly(tmp_path, seed):
    chance = random.Random(seed)
    value = "".join(chance.choices(PIECES, k=chance.randrange(12)))
    places = chance.sample(PLACES, len(PLACES))
    assert shell("\n".join(places), tmp_path, v=value) == f"<{value}>" * len(places)
    assert not os.listdir(tmp_path)


def test_the_rest_of_the_script_is_left_alone(tmp_path):
    text = "v=own; echo ${v} {other} {a,b} \"C:\\{v}\"; cat <<'EOF'\n$v `x` \\ \\{v} ${v} {v}\nEOF"
    assert shell(text, tmp_path, v="1") == "own {other} a b C:\\1\n$v `x` \\ \\1 ${v} 1\n"


def test_a_value_may_be_larger_than_an_argument(tmp_path):
    assert shell("printf %s {v} | wc -c", tmp_path, v="x" * 1_000_000).strip() == "1000000"


@pytest.mark.parametrize(
    "text",
    ["echo $(({v}))", "(({v} > 1)) && echo 2", '[[ "{v}" -gt 1 ]] && echo 2', "a=(0 1 2); echo ${a[{v}]}"],
)
def test_arithmetic_takes_only_numbers(tmp_path, text):
    assert shell(text, tmp_path, v="2") == "2\n"
    with pytest.raises(ValueError, match="not a whole number"):
        shell(text, tmp_path, v="a[$(touch marker)]")
