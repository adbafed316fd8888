"""One prompt of a packet, as a step."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.formats import verify
from treadle.formats.files import Document
from treadle.formats.packets.binding import Binding
from treadle.formats.packets.keys import WEEK, PromptKeys
from treadle.formats.packets.manifest import Repos, over
from treadle.formats.packets.providers import agent_for
from treadle.formats.project import Project
from treadle.formats.schema import Invalid, keys_of, looks_misspelt
from treadle.plan.clauses import KINDS, ChangedPathsOnly, Clause, Command, RepoClean
from treadle.plan.errors import suggest
from treadle.plan.model import Finding, Scope, Step

INERT_KEYS = ("references", "required_reading", "context_files")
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
    return [
        folder / name
        for name in sorted(chosen, key=lambda name: (not _number(name), int(_number(name) or 0), name))
    ]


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

    def step(self, path: Path) -> Step | None:
        """`None` where the file cannot be read at all, which has been reported."""
        with suppress(Invalid):
            document = self.project.files.document(path, aliases=True)
            return self._step(path, self.binding.document(document) if self.binding else document)
        return None

    def _step(self, path: Path, document: Document) -> Step:
        reader, front, body = document.reader, document.front, document.body
        given = front.value if front and isinstance(front.value, dict) else {}
        _guard_contract(document)
        keys = over(self.defaults, reader, front)
        number = _number(path.name)
        name = keys.id or f"{int(number or 1):02}"
        if not body.strip():
            reader.problem(document.body_line, "the body is blank", "write the task below the front matter")
        if name in self.documents:
            cause = f"the id {name} is also that of {self.documents[name].reader.file}"
            reader.problem(front.line_of("id") if front else 0, cause, kind="duplicate_prompt_id")
        self.documents[name] = document
        named = keys.targets or tuple(
            os.path.basename(item.rstrip("/")) for item in _bullets(body, "Repository Root")
        )
        targets = [
            self.repos.places[target] for target in self._known(named, document) or [self.repos.default]
        ]
        repos = tuple(dict.fromkeys(repo for repo, _ in targets))
        title = keys.name or _title(body, path.name[len(number) :])
        names = self._names | {".": repos[0]}
        checks = self._checks(keys, document, names)
        agent, env = (
            self._usual_agent
            if self._agent_keys.isdisjoint(given)
            else agent_for(keys, self.project, self.folder)
        )
        fields = self.project.step_fields(
            document, keys, checks, subject=_subject(body, title), repos=repos, names=names
        )
        limit = keys.timeout or WEEK
        fields |= {"timeout": limit} | (
            {} if "idle_timeout" in given else {"idle_timeout": max(120, limit + 30)}
        )
        if control := fields[
            "control"
        ]:  # it is about the whole packet, so it starts at the default repository
            fields["control"] = replace(
                control, completion=tuple(map(self._from_default, control.completion))
            )
        if self.binding:
            self.binding.guard((*checks, *(control.completion if control else ())), reader)
        scopes = {repo: self._scope(keys, repo, targets) for repo in repos}
        self._note(name, document, number, named, [key for key in INERT_KEYS if key in given])
        return Step(
            id=name,
            title=title,
            source=path,
            needs=keys.depends_on,
            phase=keys.phase,
            cwd=targets[0][1],
            env=env,
            agent=self.binding.agent(agent) if self.binding else agent,
            scope=scopes.pop(repos[0]),
            other_scopes=scopes,
            report="none",
            timeout_is_retried=True,
            **fields,
        )

    def _known(self, targets: tuple[str, ...], document: Document) -> list[str]:
        line = document.front.line_of("targets") if document.front else 0
        for target in (target for target in targets if target not in self.repos.places):
            kind = "repo_group_in_targets" if target.startswith("@") else "unknown_target_repo"
            cause = f"the target {target!r} is not one of the packet's repositories"
            document.reader.problem(line, cause, suggest(target, self.repos.places), kind=kind)
        return [target for target in targets if target in self.repos.places]

    def _checks(self, keys: PromptKeys, document: Document, names: dict[str, str]) -> tuple[Clause, ...]:
        checks = tuple(map(self._in_git, verify.resolve(keys.verify, names)))
        contract = document.front and document.front.get("verify")
        if contract and (contract.get("commands") or not isinstance(contract.value, dict)):
            return checks
        lines = keys.validation or _bullets(document.body, "Validation Commands")
        return checks + tuple(Command(run=line) for line in lines if line.strip())

    def _in_git(self, clause: Clause) -> Clause:
        """These two are about a whole repository, whichever of its folders was named."""
        if isinstance(clause, ChangedPathsOnly | RepoClean) and clause.repo in self.repos.places:
            return replace(clause, repo=self.repos.places[clause.repo][0])
        return clause

    def _from_default(self, clause: Clause) -> Clause:
        return self._in_git(clause if clause.repo else replace(clause, repo=self.repos.default))

    def _scope(self, keys: PromptKeys, repo: str, targets: list[tuple[str, str]]) -> Scope:
        """Without a leading `REPO:`, a pattern allows in the first target, and forbids in all."""

        def here(patterns: tuple[str, ...], plain: list[tuple[str, str]]) -> tuple[str, ...]:
            found = []
            for pattern in patterns:
                prefix, _, rest = pattern.partition(":")
                places, pattern = (
                    ([self.repos.places[prefix]], rest)
                    if rest and prefix in self.repos.places
                    else (plain, pattern)
                )
                found += [os.path.normpath(f"{folder}/{pattern}") for name, folder in places if name == repo]
            return tuple(found)

        protected = self.project.protected(keys)
        if not (keys.allowed_paths or keys.forbidden_paths or protected):
            return Scope()
        own = here(keys.allowed_paths, targets[:1])
        forbidden = here(keys.forbidden_paths, targets) + here(protected, [(repo, ".")])
        return Scope((own,) if keys.allowed_paths else (), forbidden, own)

    def _note(
        self, name: str, document: Document, number: str, targets: tuple[str, ...], inert: list[str]
    ) -> None:
        def find(kind: str, severity: str, message: str) -> None:
            self.findings.append(Finding(kind, severity, name, document.reader.file, message))

        if not number:
            find("prompt_filename_without_prefix", "error", "its name starts with no number, so it runs last")
        elif int(number) != int(name):
            find(
                "prompt_id_filename_mismatch",
                "error",
                f"its id is {name}, but its name orders it as {number}",
            )
        if not targets:
            find("prompt_no_targets", "note", f"it names no target, so it runs in {self.repos.default}")
        for key in inert:
            find(
                "inert_front_matter_key", "warning", f"{key!r} is never sent to the agent; put it in the body"
            )


def _guard_contract(document: Document) -> None:
    """Unknown keys are ignored, but never one that was meant to be the contract."""
    given = document.front.value if document.front and isinstance(document.front.value, dict) else {}
    if "verify" in given and given["verify"].value is None:
        del given["verify"]
    for key in given.keys() - keys_of(PromptKeys).keys() - {"template", *INERT_KEYS}:
        if key in KINDS:
            document.reader.problem(
                given[key].line, f"the clause {key!r} is outside 'verify'", "indent it under that key"
            )
        elif looks_misspelt(key, ["verify", "validation"]):
            document.reader.problem(
                given.pop(key).line, f"unknown key {key!r}", suggest(key, ["verify", "validation"])
            )


def _section(body: str, heading: str) -> list[str]:
    found = heading in body and re.search(rf"(?ms)^## +{heading}[ \t]*$(.*?)(?=^#{{1,2}} |\Z)", body)
    return [line.strip() for line in found[1].splitlines() if line.strip()] if found else []


def _bullets(body: str, heading: str) -> tuple[str, ...]:
    return tuple(line[2:].strip().strip("`") for line in _section(body, heading) if line[:2] in ("- ", "* "))


def _title(body: str, file_name: str) -> str:
    heading = re.search(r"(?m)^# +(.*\S)", body[:4096].partition("```")[0])
    return heading[1] if heading else re.sub(r"[-_ ]+", " ", file_name.partition(".")[0]).strip().title()


def _subject(body: str, title: str) -> str:
    mission = next((line for line in _section(body, "Mission") if not line.startswith("<!--")), None)
    return (
        mission if mission and (":" in mission or mission.startswith("feat")) else f"feat: {mission or title}"
    )
