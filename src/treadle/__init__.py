"""Run a plan through coding agents, check every step, and commit only what passed."""

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Import on first use: `treadle status` cannot afford what `treadle run` needs."""
    import re
    from importlib import import_module

    with open(f"{__file__}i") as stub:
        found = re.search(rf"from (\S+) import [^.]*?\bas {re.escape(name)}\b", stub.read())
    if not found:
        raise AttributeError(f"module 'treadle' has no attribute {name!r}")
    return getattr(import_module(found[1]), name)
