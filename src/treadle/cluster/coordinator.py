"""The executor that sends jobs to workers. The step's lane here stands in for the worker's worktree."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from treadle import __version__
from treadle.agents.base import AgentError, Emit, Readiness, Reply, Request
from treadle.checks.junit import Tests
from treadle.checks.leaks import leaks
from treadle.checks.site import Result
from treadle.cluster import messages, server
from treadle.cluster.disclosure import History, named_in, withdraw
from treadle.cluster.errand import Errand, Failed, end, patience
from treadle.cluster.follower import Follower
from treadle.cluster.messages import AgentJob, ChecksJob, Order, Outcome, Receipt, Ticket
from treadle.engine.step import bounds
from treadle.engine.step.work import Work
from treadle.git import parcels
from treadle.git.repo import Repo
from treadle.journal.records import Severity
from treadle.plan.check import Check
from treadle.plan.errors import Problem, Refused, Trouble
from treadle.plan.model import Plan, Step
from treadle.plan.naming import safe_name
from treadle.plan.script import Script
from treadle.plan.usage import Usage
from treadle.process.secrets import Secrets

#: How long a stop or a steer waits for the worker to end its agent, and hand back what that has done.
_RECALL_SECONDS = 20
#: Not only at the start, since a remote helper's name may come first.
_LOGIN = r"(?i)((?:ht|f)tps?://)[^/]*@"


class Cluster:
    is_remote = True
    _client: Client
    #: The remote as this machine's git knows it, and as workers are told of it.
    _remote: str
    _url: str

    def __init__(self, address: str, remote: str) -> None:
        self._address, self._remote = address, remote
        self._history = History()

    async def connect(self, namespace: str | None = None) -> None:
        self._client = await server.connect(self._address, namespace=namespace)

    async def examine(self, plan: Plan, steps: Sequence[Step], repo: Repo) -> Readiness:
        found = Readiness()
        try:
            patience()
            await self.connect()
            for name in dict.fromkeys(step.agent.name for step in steps):
                if not await server.is_offered(self._client, name):
                    hint = f"start one where it is installed: treadle serve --cluster {self._address}"
                    found.warnings.append(Problem(f"no worker offers the agent {name} just now", hint))
        except Refused as refused:
            found.problems += refused.problems
        secrets = Secrets(repo.pool.env)
        found.problems += await self._examine_remote(plan, repo, secrets)
        if (head := await repo.head()) and (
            problem := await self._history.problem(repo, head.commit, secrets)
        ):
            found.problems.append(problem)
        if not (await repo.run("grep", "-q", "^[^#]*filter=lfs", "HEAD", "--", "*.gitattributes")).status:
            found.problems.append(Problem("--cluster does not go with Git LFS, whose files no ref carries"))
        return found

    async def _examine_remote(self, plan: Plan, repo: Repo, secrets: Secrets) -> list[Problem]:
        url = await repo.git("ls-remote", "--get-url", "--", self._remote)
        self._url = re.sub(_LOGIN, r"\1", url)  # workers use their own logins
        if re.search(_LOGIN, self._remote) or named_in(secrets, [self._url]):
            hint = "leave it out, and let git's credential helper give it"
            return [Problem("the URL holds a login, which would be logged", hint, "--remote")]
        if os.path.exists(path := plan.root / os.path.expanduser(url)):
            self._url = self._remote = os.path.normpath(path)
        try:
            await parcels.listed(repo, self._remote, "none")
        except Trouble as trouble:
            hint = "name a remote, or a URL, to which this machine and every worker can push"
            return [Problem(f"the remote {self._remote} cannot be reached: {trouble}", hint)]
        return []

    async def call(self, work: Work, request: Request, emit: Emit) -> Reply:
        call = work.progress.call
        assert call
        env = {name: value for name, value in request.env.items() if name not in work.marks}
        keeps_events = request.raw_log.path is not None
        job = AgentJob(request.conversation, request.totals, request.turn, keeps_events, env)
        if call.ticket:
            work.say("step.placed", "attached again to its job")
        while True:
            if not call.ticket:
                if leak := await bounds.leak(work):  # a hook or a person may have added it
                    return Reply(error=AgentError(leak.code, leak.text, final=True))
                ticket = await self._send(work, replace(work.step, agent=request.spec), job, request.prompt)
                call.ticket = messages.dump(ticket)
                work.save(durable=True)  # before the job exists, so that no resume pays for another
            try:
                ticket = messages.load(call.ticket, Ticket)
                outcome = await self._attend(work, ticket, request.spec.name, Follower(work, emit))
            except (Failed, asyncio.CancelledError):
                call.ticket = None
                work.save()
                raise
            call.ticket = None
            if outcome.reply:  # if not, it had been called back just before this start
                return outcome.reply

    async def end_job(self, ticket: str) -> Usage | None:
        job = messages.load(ticket, Ticket)
        with suppress(RPCError, TimeoutError):
            async with asyncio.timeout(_RECALL_SECONDS):
                return (await end(self._client, job.folder) or job).usage
        return None

    async def end(self, folder: str) -> bool:
        """Whether the job that has this folder of refs is over now."""
        try:
            await asyncio.wait_for(end(self._client, folder), _RECALL_SECONDS)
        except (RPCError, TimeoutError) as error:
            return isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND
        return True

    async def check(
        self, work: Work, checks: Sequence[Check], red: Mapping[str, Tests], old_inputs: bool
    ) -> list[Result]:
        if leak := await bounds.leak(work):  # a hook may have added it, since the work was last looked at
            return [Result(leak.text, False, fault=True)] * len(checks)
        job = ChecksJob([(check.dump(), red.get(check.key)) for check in checks], old_inputs)
        ticket = await self._send(work, work.step, job)
        results = (await self._attend(work, ticket, work.step.agent.name, Follower(work, None))).results
        if len(results) != len(checks):
            raise Trouble(f"the checks of {work.step.id} were cancelled on the Temporal server")
        return [replace(result, output=work.run.secrets.mask(result.output)) for result in results]

    async def _send(self, work: Work, step: Step, job: AgentJob | ChecksJob, prompt: str = "") -> Ticket:
        run, plan, checkout = work.run, work.run.plan, work.home[0]
        if problem := await self._history.problem(checkout.repo, checkout.base.head, run.secrets):
            raise Trouble(str(problem))
        texts_gone = replace(step, preamble=(), body="", script=Script(), checks=(), project_checks=())
        order = Order(
            run=run.id,
            step=replace(texts_gone, escalate=(), review=None, model_needs=None, tick=None),
            seq=work.progress.seq,
            number=work.progress.number,
            folder=plan.folder,
            places=plan.places,
            protected=plan.protected,
            budget=plan.budget,
            job=job,
        )
        files = {
            messages.ORDER: messages.dump(order, [checkout.repo.root, plan.root]),
            messages.FURNISHING: messages.dump(plan.furnishing),
        }
        needed = named_in(run.secrets, files.values())
        masked = {name: run.secrets.mask(text) for name, text in {**files, messages.PROMPT: prompt}.items()}
        parcel = await parcels.pack(checkout.repo, checkout.base.head, await checkout.stage(), masked)
        folder = f"refs/treadle/{run.id}/{safe_name(step.id)}/{work.progress.seq}-{parcel[:10]}"
        run.journal.mark(parcels.REMOTES, **{self._remote: [self._address, self._client.namespace]})
        await parcels.send(checkout.repo, self._remote, parcel, f"{folder}/order")
        return Ticket(version=__version__, url=self._url, parcel=parcel, folder=folder, secrets=needed)

    async def _attend(self, work: Work, ticket: Ticket, agent: str, follower: Follower) -> Outcome:
        errand = Errand(self._client, ticket, agent, follower)
        with follower:
            try:
                return await self._collect(work, ticket, await errand.run(), follower)
            except asyncio.CancelledError:
                with suppress(Trouble, TimeoutError):
                    async with asyncio.timeout(_RECALL_SECONDS):
                        await self._collect(work, ticket, await errand.recall(), follower)
                    raise
                cause = "its job could not be called back, so it may still run, and its work is left out"
                work.run.warn(work.step.id, cause)
                raise

    async def _collect(
        self, work: Work, ticket: Ticket, receipt: Receipt | None, follower: Follower
    ) -> Outcome:
        """Make in the lane the changes that the worker's worktree has seen."""
        if not receipt:
            return Outcome()
        checkout, repo = work.home[0], work.home[0].repo
        follower.hear(receipt.pulse)
        await parcels.receive(repo, self._remote, receipt.parcel, receipt.ref)
        if changes := await repo.changes(parcels.tree_of(ticket.parcel), parcels.tree_of(receipt.parcel)):
            await checkout.show(await checkout.with_changes(changes))
        names = (messages.LOG, messages.RAW_LOG, messages.OUTCOME)
        log, raw_log, told = texts = [await parcels.read(repo, receipt.parcel, name) for name in names]
        follower.complete_log(log)
        if follower.emit:
            with work.log.beside(".jsonl").output() as sink:
                sink(raw_log)
        secrets = work.run.secrets
        if found := named_in(secrets, texts) + await leaks(repo, checkout.base.head, changes, secrets):
            await withdraw(work, self._remote, receipt, found)
        outcome = messages.load(told, Outcome, repo.root)
        for kind, text in outcome.events:
            severity: Severity = "warning" if kind == "warning" else "info"
            work.run.journal.event(kind, f"on {receipt.pulse.worker}: {text}", work.step.id, severity)
        return outcome
