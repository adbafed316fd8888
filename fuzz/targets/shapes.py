"""Changing one value in a JSON text, which changes to single bytes seldom do."""

import json

ODD = [None, True, 0, -1, 1.5, 10**30, float("nan"), float("inf"), "", " ", "1", "\0", "\ud83d", [], {}]
ODD += [[None], ["a"], [{}], {"a": 1}]


def mutate(data, dice):
    """`None` if it is not JSON."""
    try:
        top = [json.loads(data)]
        places = list(_places(top))
        (holder, key), (other, its) = dice.choice(places), dice.choice(places)
        if dice.random() < 0.2 and holder is not top:
            del holder[key]
        else:
            holder[key] = dice.choice(ODD) if dice.random() < 0.7 else json.loads(json.dumps(other[its]))
        return json.dumps(top[0]).encode()
    except (ValueError, RecursionError):
        return None


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
