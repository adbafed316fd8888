"""The public names. `__init__.py` reads this list, and imports each on first use."""

from treadle.agents.base import Agent as Agent, Reply as Reply, Request as Request
from treadle.api.amend import amend as amend, contract as contract
from treadle.api.answers import ack as ack, approve as approve, reject as reject, skip as skip
from treadle.api.artifacts import artifacts as artifacts
from treadle.api.audit import audit as audit
from treadle.api.cluster import aserve as aserve, serve as serve
from treadle.api.defaults import defaults as defaults
from treadle.api.detach import detach as detach
from treadle.api.diff import diff as diff
from treadle.api.discover import discover as discover
from treadle.api.doctor import doctor as doctor
from treadle.api.draft import draft as draft
from treadle.api.engines import engines as engines
from treadle.api.finish import clean as clean, close as close, remove as remove
from treadle.api.fleet import fleet as fleet
from treadle.api.health import health as health
from treadle.api.landing import land as land
from treadle.api.lint import review as review
from treadle.api.live import stop as stop
from treadle.api.look import events as events, list_runs as list_runs, logs as logs, status as status
from treadle.api.new import new as new
from treadle.api.plans import load as load
from treadle.api.runs import aresume as aresume, arun as arun, resume as resume, run as run, stream as stream
from treadle.api.scaffold import (
    add_repo as add_repo,
    init as init,
    new_packet as new_packet,
    new_profile as new_profile,
    new_prompt as new_prompt,
    sync_checklists as sync_checklists,
)
from treadle.api.steering import steer as steer
from treadle.api.validate import validate as validate
from treadle.api.verify import verify as verify
from treadle.api.workspaces import (
    check_workspace as check_workspace,
    import_state as import_state,
    list_workspaces as list_workspaces,
    plan_workspace as plan_workspace,
    prepare_workspace as prepare_workspace,
    start_workspace as start_workspace,
)
from treadle.engine.after.land_gate import Unlanded as Unlanded
from treadle.journal.records import Event as Event, RunStatus as RunStatus, StepStatus as StepStatus
from treadle.plan.errors import Refused as Refused, TreadleError as TreadleError
from treadle.plan.model import Plan as Plan
from treadle.plan.task import Task as Task
from treadle.plan.usage import Usage as Usage

__version__: str
