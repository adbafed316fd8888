"""Run a plan through coding agents, check every step, and commit only what passed."""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from treadle.api.answers import approve as approve
    from treadle.api.answers import reject as reject
    from treadle.api.detach import detach as detach
    from treadle.api.diff import diff as diff
    from treadle.api.finish import audit as audit
    from treadle.api.finish import clean as clean
    from treadle.api.finish import close as close
    from treadle.api.finish import land as land
    from treadle.api.finish import remove as remove
    from treadle.api.look import events as events
    from treadle.api.look import list_runs as list_runs
    from treadle.api.look import logs as logs
    from treadle.api.look import status as status
    from treadle.api.look import stop as stop
    from treadle.api.plans import load as load
    from treadle.api.runs import aresume as aresume
    from treadle.api.runs import arun as arun
    from treadle.api.runs import resume as resume
    from treadle.api.runs import run as run
    from treadle.api.runs import validate as validate
    from treadle.api.runs import verify as verify
    from treadle.engine.homecoming import Unlanded as Unlanded
    from treadle.plan.errors import Refused as Refused
    from treadle.plan.errors import TreadleError as TreadleError

_EXPORTS = {
    "api.answers": ("approve", "reject"),
    "api.finish": ("audit", "clean", "close", "land", "remove"),
    "engine.homecoming": ("Unlanded",),
    "api.detach": ("detach",),
    "api.diff": ("diff",),
    "api.look": ("events", "list_runs", "logs", "status", "stop"),
    "api.plans": ("load",),
    "api.runs": ("aresume", "arun", "resume", "run", "validate", "verify"),
    "plan.errors": ("Refused", "TreadleError"),
}


def __getattr__(name: str) -> object:
    """Import on first use: `treadle status` cannot afford what `treadle run` needs."""
    from importlib import import_module

    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"treadle.{module}"), name)
    raise AttributeError(f"module 'treadle' has no attribute {name!r}")
