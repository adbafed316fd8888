"""One prompt of a packet, as a step."""

import os
import re
from itertools import starmap
from pathlib import Path

from msgspec.structs import replace

from treadle.formats import verify
from treadle.formats.files import Document
from treadle.formats.packets.binding import Binding
from treadle.formats.packets.keys import INERT_KEYS, WEEK, PromptKeys, prompt_id
from treadle.formats.packets.manifest import Repos, over
from treadle.formats.packets.providers import agent_for
from treadle.formats.project import Project
from treadle.formats.schema import looks_misspelt
from treadle.plan.clauses import KINDS, ChangedPathsOnly, Clause, Command, RepoClean
from treadle.plan.errors import suggest
from treadle.plan.model import Finding, Scope, Step

_KNOWN_KEYS = {*PromptKeys.__struct_fields__, *INERT_KEYS, "template"}
_AGENT_KEYS = """provider model reasoning_effort effort permission_mode sandbox approval network system_prompt
append_system_prompt allowed_tools max_turns cli_confirmation sdk_opts adapter_opts claude_opts codex_opts
codex_thread_opts amp_opts cursor_opts antigravity_opts"""


def prompt_files(folder: Path) -> list[Path]:
    """In the order of their leading numbers, then of their names; those with no number go last."""
    names = [name for name in (os.listdir(folder) if folder.is_dir() else ()) if name[0] != "."]
    chosen = [name for name in names if name.lower().endswith(".prompt.md")]
    chosen = chosen or [
        name for name in names if name.lower().endswith(".md") and not name.endswith(".checklist.md")
    ]
    return [folder / name for name in sorted(chosen, key=lambda name: (int(_number(name) or 10**9), name))]


def _number(name: str) -> str:
    return name[: len(name) - len(name.lstrip("0123456789"))][:9]


class Prompts:
    def __init__(
        self, project: Project, folder: Path, repos: Repos, defaults: PromptKeys, binding: Binding | None
    ) -> None:
        self.project, self.folder, self.repos, self.defaults = project, folder, repos, defaults
        self.binding = binding
        self.findings: list[Finding] = []
        #: Where each step's `depends_on` is, for the messages about it.
        self.documents: dict[str, Document] = {}
        self._names = {name: name for name in (*repos.places, "packet")}
        self._agent_keys = frozenset(_AGENT_KEYS.split())
        self._usual_agent = agent_for(defaults, project, folder)

    def steps(self, paths: list[Path]) -> list[Step]:
        """Without those whose files cannot be read at all, which has been reported."""
        documents = self.project.files.documents(paths, aliases=True)
        found = [(path, *self._read(one)) for path, one in zip(paths, documents, strict=True) if one]
        return list(starmap(self._step, found))

    def _read(self, document: Document) -> tuple[Document, PromptKeys]:
        document = self.binding.document(document) if self.binding else document
        _guard_contract(document)
        return document, over(self.defaults, document.reader, document.front)

    def _step(self, path: Path, document: Document, keys: PromptKeys) -> Step:
        given, body, number = document.given, document.body, _number(path.name)
        id = keys.id or prompt_id(number or "1")
        document.require_body()
        if id in self.documents:
            cause = f"the id {id} is also that of {self.documents[id].reader.file}"
            document.problem("id", cause, kind="duplicate_prompt_id")
        self.documents[id] = document
        self._note(id, document, number)
        targets = self._targets(id, keys, document)
        repos = tuple(dict(targets))
        names = self._names | {".": repos[0]}
        checks = self._checks(keys, document, names)
        usual = self._agent_keys.isdisjoint(given)
        agent, env = self._usual_agent if usual else agent_for(keys, self.project, self.folder)
        title = keys.name or document.heading or _title(path.name[len(number) :])
        agent, subject = self.binding.agent(agent) if self.binding else agent, _subject(body, title)
        step = self.project.step(document, keys, checks, id, path, agent, title, subject, names, repos)
        if control := step.control:  # it is about the whole packet, so it starts at the default repository
            control = replace(control, completion=tuple(map(self._from_default, control.completion)))
        if self.binding:
            self.binding.guard((*checks, *(control.completion if control else ())), document.reader)
        limit = keys.timeout or WEEK
        return replace(
            step,
            needs=keys.depends_on,
            phase=keys.phase,
            cwd=targets[0][1],
            env=env,
            timeout=limit,
            timeout_is_retried=True,
            idle_timeout=keys.idle_timeout if "idle_timeout" in given else max(120, limit + 30),
            control=control,
            scope=self._scope(keys, repos[0], targets),
            other_scopes={repo: self._scope(keys, repo, targets) for repo in repos[1:]},
        )

    def _targets(self, id: str, keys: PromptKeys, document: Document) -> list[tuple[str, str]]:
        """Each is a repository, and a folder in it."""
        places, default = self.repos.places, self.repos.default
        roots = () if keys.targets else _bullets(document.body, "Repository Root")
        named = keys.targets or [os.path.basename(root.rstrip("/")) for root in roots]
        if not named:
            self._find(id, "prompt_no_targets", "note", f"it names no target, so it runs in {default}")
        found = []
        for target in named:
            if target in places:
                found.append(places[target])
            else:
                kind = "repo_group_in_targets" if target.startswith("@") else "unknown_target_repo"
                cause = f"the target {target!r} is not one of the packet's repositories"
                document.problem("targets", cause, suggest(target, places), kind)
        return found or [places[default]]

    def _checks(self, keys: PromptKeys, document: Document, names: dict[str, str]) -> tuple[Clause, ...]:
        checks = tuple(map(self._in_git, verify.resolve(keys.verify, names)))
        contract = document.given.get("verify")
        if contract and (not isinstance(contract.value, dict) or "commands" in contract.value):
            return checks
        lines = keys.validation or _bullets(document.body, "Validation Commands")
        return checks + tuple(Command(run=line) for line in lines if line.strip())

    def _in_git(self, clause: Clause) -> Clause:
        """These two are about a whole repository, whichever of its folders was named."""
        if clause.repo in self.repos.places and isinstance(clause, ChangedPathsOnly | RepoClean):
            return replace(clause, repo=self.repos.places[clause.repo][0])
        return clause

    def _from_default(self, clause: Clause) -> Clause:
        return self._in_git(clause if clause.repo else replace(clause, repo=self.repos.default))

    def _scope(self, keys: PromptKeys, repo: str, targets: list[tuple[str, str]]) -> Scope:
        """Without a leading `REPO:`, a pattern allows in the first target, and forbids in all."""
        if not (keys.allowed_paths or keys.forbidden_paths or keys.protect):
            return Scope()
        own = self._within(repo, keys.allowed_paths, targets[:1])
        forbidden = self._within(repo, keys.forbidden_paths, targets)
        protected = self._within(repo, self.project.protected(keys), [(repo, ".")])
        return Scope((own,) if keys.allowed_paths else (), forbidden + protected, own)

    def _within(self, repo: str, patterns: tuple[str, ...], usual: list[tuple[str, str]]) -> tuple[str, ...]:
        found = []
        for pattern in patterns:
            prefix, _, rest = pattern.partition(":")
            named = rest and prefix in self.repos.places
            places, pattern = ([self.repos.places[prefix]], rest) if named else (usual, pattern)
            found += [os.path.normpath(f"{folder}/{pattern}") for name, folder in places if name == repo]
        return tuple(found)

    def _note(self, id: str, document: Document, number: str) -> None:
        if not number:
            message = "its name starts with no number, so it runs last"
            self._find(id, "prompt_filename_without_prefix", "error", message)
        elif int(number) != int(id):
            message = f"its id is {id}, but its name orders it as {number}"
            self._find(id, "prompt_id_filename_mismatch", "error", message)
        for key in filter(document.given.get, INERT_KEYS):
            message = f"{key!r} is never sent to the agent; put it in the body"
            self._find(id, "inert_front_matter_key", "warning", message)

    def _find(self, id: str, kind: str, severity: str, message: str) -> None:
        self.findings.append(Finding(kind, severity, id, self.documents[id].reader.file, message))


def _guard_contract(document: Document) -> None:
    """Unknown keys are ignored, but never one that was meant to be the contract."""
    given, contracts = document.given, ("verify", "validation")
    if "verify" in given and given["verify"].value is None:
        del given["verify"]
    for key in set(given) - _KNOWN_KEYS:
        if key in KINDS:
            document.problem(key, f"the clause {key!r} is outside 'verify'", "indent it under that key")
        elif looks_misspelt(key, contracts):
            document.problem(key, f"unknown key {key!r}", suggest(key, contracts))
            del given[key]


def _section(body: str, heading: str) -> list[str]:
    found = heading in body and re.search(rf"(?ms)^## +{heading}[ \t]*$(.*?)(?=^#{{1,2}} |\Z)", body)
    return [line.strip() for line in found[1].splitlines() if line.strip()] if found else []


def _bullets(body: str, heading: str) -> tuple[str, ...]:
    return tuple(line[2:].strip().strip("`") for line in _section(body, heading) if line[:2] in ("- ", "* "))


def _title(file_name: str) -> str:
    return re.sub(r"[-_ ]+", " ", file_name.partition(".")[0]).strip().title()


def _subject(body: str, title: str) -> str:
    for line in _section(body, "Mission"):
        if not line.startswith("<!--"):
            return line if ":" in line or line.startswith("feat") else f"feat: {line}"
    return f"feat: {title}"
