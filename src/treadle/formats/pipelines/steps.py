"""The step that an `agent`, `exec`, `approval` or `child` stage becomes."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from treadle.formats import verify
from treadle.formats.files import Document
from treadle.formats.pipelines import clients
from treadle.formats.pipelines.expand import Expanded
from treadle.formats.pipelines.keys import Contract, Options, StageKeys
from treadle.formats.pipelines.wires import wiring
from treadle.formats.project import Project
from treadle.formats.schema import keys_of, looks_misspelt, only
from treadle.formats.settings import Config, Flags
from treadle.plan.agent import AgentSpec
from treadle.plan.errors import suggest
from treadle.plan.flow import COMMAND, Wiring
from treadle.plan.model import Scope, Step
from treadle.plan.recovery import Recovery, Retry
from treadle.plan.words import BUILT_IN, WORD, Words

_IDLE_TIMEOUT, _MAX_RETRIES = 600, 3
#: These go on in their conversation, and are not then started again as well.
_RESUMED = ("protocol_error", "transport_disconnect", "transport_timeout")
#: As in git's `HEAD^{tree}` and `@{u}`, and curl's `%{http_code}`.
_NOT_OURS = re.compile(r"[\^@%]\{([\w-]+)\}")


class Placed(NamedTuple):
    stage: Expanded
    keys: StageKeys
    options: Options
    name: str
    address: str
    #: Its own, or that of the nearest stage around it.
    client: AgentSpec | None


class Stepper:
    def __init__(self, project: Project, bypass: bool, github: bool, checks_all: bool) -> None:
        """With `checks_all`, every agent stage has the project's checks, and not only `verify_first` ones."""
        self._project, self._bypass, self._github, self._checks_all = project, bypass, github, checks_all
        config, flags = project.config, replace(project.flags, no_commit=True)

        def variant(config: Config, flags: Flags) -> Project:
            return Project(project.files, project.root, project.name, config, flags)

        self._checked = variant(config, replace(flags, verify=flags.verify or config.verify))
        self._unchecked = variant(replace(config, verify=()), replace(flags, verify=()))
        self._plain = variant(Config(), Flags(no_commit=True))

    def step(self, one: Placed) -> Step:
        stage, reader = one.stage, one.stage.origin.reader
        is_agent = stage.type == "agent"
        project = self._unchecked if is_agent else self._plain
        defaults = replace(Contract(**project.defaults), allow_empty=None, agent_control=None)
        keys = reader.over(replace(defaults, recovery=_recovery(one)), only(stage.node, Contract), "a stage")
        project = self._checked if is_agent and (keys.verify_first or self._checks_all) else project
        body = _script(one.options.cmds) if stage.type == "exec" else "\n".join(stage.prompt)
        if is_agent and not body.strip():
            reader.problem(stage.node.line, f"the agent stage {one.name!r} has no 'prompt'")
        asks, child = stage.type == "approval", one.options.pipeline if stage.type == "child" else None
        document = Document(reader, stage.node, "", body, 1)
        checks = verify.resolve(keys.verify, project.names)
        agent = self._agent(one, keys, body) if is_agent else AgentSpec(COMMAND)
        title = " ".join(body.split())[:200] if asks and body else one.name
        step = project.step(document, keys, checks, one.address, stage.origin.path, agent, title)
        if not is_agent:
            step = replace(step, timeout=one.options.timeout or None, idle_timeout=float("inf"))
        elif one.options.idle_timeout or keys.idle_timeout == Config().idle_timeout:
            step = replace(step, idle_timeout=one.options.idle_timeout or _IDLE_TIMEOUT)
        if keys.verify_first and not step.checks:
            hint = "set 'verify' in .treadle/config.yaml, or give --verify COMMAND"
            reader.warn(
                0, f"the project has no checks, so {one.name!r} is skipped, and nothing is proven", hint
            )
            step = replace(step, skip="there are no checks")
        for word in {*BUILT_IN} & {*WORD.findall(" ".join(map(str, step.checks)))}:
            hint = "use a variable, such as $GREMLINS_ARTIFACT_DIR"
            reader.warn(stage.node.line_of("verify"), f"{{{word}}} is not filled in a check", hint)
        if child and self._project.flags.agent and self._project.flags.agent.instance:
            reader.problem(stage.node.line, "a child run cannot use an agent that a program has passed in")
        if stage.type == "child" and not child:
            reader.problem(stage.node.line, "a child stage needs 'options.pipeline'")
        allowed = (keys.allowed_paths,) if keys.allowed_paths else ()
        return replace(
            step,
            env=one.options.extra_env,
            verify_first="repair" if keys.verify_first else None,
            approve=keys.approve or asks,
            scope=Scope(allowed, keys.forbidden_paths + project.protected(keys), keys.allowed_paths),
            resume_prompt=one.options.on_timeout_prompt or "Continue\n",
            wiring=replace(_wiring(one, body), stage=one.address, asks=asks, child=child),
        )

    def _agent(self, one: Placed, keys: Contract, prompt: str) -> AgentSpec:
        flags, config = self._project.flags, self._project.config
        planned = one.client or config.usual_agent or replace(clients.DEFAULT, model=config.model or "sonnet")
        chosen = flags.agent or planned
        # A model is for the agent that it was written for.
        same = chosen.name == planned.name or chosen.instance
        own = one.options.model if same or not one.client else None
        model = flags.model or own or chosen.model or (planned.model if same else None)
        calls_gh = self._github and bool(re.search(r"\bgh (api|issue|pr|run)\b", prompt))
        network = keys.network or (calls_gh and not one.stage.node.get("network"))
        bypass = self._bypass and not one.stage.node.get("sandbox")
        spec = replace(
            chosen,
            model=None if chosen.program else model,
            effort=chosen.effort or keys.effort,
            sandbox="danger-full-access" if bypass else keys.sandbox,
            network=network,
        )
        return self._project.flagged(spec)


def _script(commands: tuple[str, ...]) -> str:
    """A here-document or a comment would swallow the `&&` that follows it, and none may follow `;` or `&`."""
    lines = [command.strip() for command in commands if re.search(r"(?m)^\s*[^#\s]", command)]
    return " && ".join(
        f"{{ {line}\n}}" if len(lines) > 1 and re.search(r"\n|[\s;]#|[;&]$", line) else line for line in lines
    )


def _recovery(one: Placed) -> Recovery:
    count = min(one.options.max_retries, _MAX_RETRIES)
    retry = Retry(count, dict.fromkeys(_RESUMED, 0), base_delay_ms=60_000, max_delay_ms=600_000)  # type: ignore[arg-type]
    return Recovery(resume_attempts=count, retry=retry)


def _wiring(one: Placed, body: str) -> Wiring:
    stage, reader = one.stage, one.stage.origin.reader
    options = stage.node.under("options")
    words = {key: item.value for key, item in options.items() if isinstance(item.value, str)}
    for key in words.keys() & {*BUILT_IN} - ({"model"} if stage.type == "agent" else set()):
        reader.problem(options[key].line, f"the option {key!r} has the name of a built-in word", "rename it")
    try:
        found = wiring(one.name, one.keys, words, command=stage.type == "exec", newer=stage.origin.newer)
    except ValueError as error:
        reader.problem(stage.node.line, *error.args)
        return Wiring(name=one.name)
    known = [
        *BUILT_IN,
        *words,
        *(read.name for read in found.reads),
        *(w.name for w in found.writes if w.name),
    ]
    texts = [body, one.options.model or "", *(write.key + write.uri for write in found.writes)]
    used = dict.fromkeys(
        word for text in texts + [r.source for r in found.reads] for word in WORD.findall(text)
    )
    lookup = Words(dict.fromkeys(known, ""), found.loose)
    others = {word for word in used if word.isdigit()} | {*_NOT_OURS.findall(body)}
    for word in (word for word in used if lookup.get(word) is None and word not in others):
        cause = f"{{{word}}} has no value in {one.name!r}, and stays as it is"
        reader.warn(stage.node.line, cause, suggest(word, known))
    for key in options.keys() - keys_of(Options).keys() - used.keys():
        if looks_misspelt(key, keys_of(Options)) and not key.endswith("_model"):
            reader.warn(
                options[key].line, f"unknown option {key!r} is ignored", suggest(key, keys_of(Options))
            )
    return found
