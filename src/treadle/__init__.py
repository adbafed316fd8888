"""Run a plan through coding agents, check every step, and commit only what passed."""

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Import on first use: `treadle status` cannot afford what `treadle run` needs."""
    with open(f"{__file__}i") as stub:
        before, found, _ = stub.read().partition(f" {name} as {name}")
    if not found:
        raise AttributeError(f"module 'treadle' has no attribute {name!r}")
    module = before.rpartition("\nfrom ")[2].split()[0]
    return getattr(__import__(module, fromlist=[name]), name)
