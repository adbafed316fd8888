"""Prepared workspaces. The journal knows where each is, and its lock file says what was made there."""

import json
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from treadle.plan.errors import Problem, Refused, some
from treadle.plan.naming import safe_name

LOCK = "workspace.lock.json"
_SCHEMA = "treadle.workspace.lock/v1"


class Prepared(NamedTuple):
    id: str
    root: str
    runtime_root: str
    manifest: str
    manifest_digest: str | None
    #: For each repository, the checkout that its clone stands in for.
    sources: dict[str, str | None]
    #: The packet that the manifest names, in its clone.
    packet: str | None
    keep_going: bool
    commits: dict[str, str] = {}
    #: Each artifact's digest.
    artifacts: dict[str, str] = {}

    def clone(self, name: str) -> Path:
        return Path(self.root, "repos", name)

    def artifact(self, name: str) -> Path:
        return Path(self.root, "artifacts", name)

    def in_clone(self, path: Path) -> Path:
        """Where a path in a source checkout is in the clone. Any other path stays as it is."""
        pairs = [(Path(source), self.clone(name)) for name, source in self.sources.items() if source]
        inside = [pair for pair in pairs if path.is_relative_to(pair[0])]
        return max(inside)[1] / path.relative_to(max(inside)[0]) if inside else path

    def progress_log(self, packet: Path) -> Path:
        """The completions that were imported for a packet."""
        folder = "packet" if str(packet) == self.packet else f"packets/{safe_name(str(packet))}"
        return Path(self.runtime_root, folder, "progress.log")


def read(root: Path) -> Prepared | None:
    """`None` where treadle has prepared nothing."""
    try:
        fields = json.loads((root / LOCK).read_bytes())
        return Prepared(**fields) if fields.pop("schema") == _SCHEMA else None
    except (FileNotFoundError, NotADirectoryError, KeyError):
        return None
    except (ValueError, TypeError, AttributeError):
        hint = "delete it, and prepare the workspace again"
        raise Refused(Problem("this file is damaged", hint, str(root / LOCK))) from None


def holding(path: Path) -> Prepared | None:
    """The one in whose clones a path is."""
    return next(filter(None, (read(above.parent) for above in path.parents if above.name == "repos")), None)


def register(db: Connection, space: Prepared) -> None:
    new = Path(space.root, f"{LOCK}.new")
    new.write_text(json.dumps({"schema": _SCHEMA, **space._asdict()}, indent=2) + "\n")
    new.replace(Path(space.root, LOCK))
    db.execute("INSERT OR REPLACE INTO workspaces VALUES (?, ?, ?)", (space.id, space.root, space.manifest))


def every(db: Connection) -> list[Prepared]:
    roots = db.execute("SELECT root FROM workspaces ORDER BY id").fetchall()
    return [space for (root,) in roots if (space := read(Path(root)))]


def named(db: Connection, word: str) -> Prepared | None:
    """By its id, or by the path of its manifest."""
    keys = (text.encode(errors="replace").decode() for text in (word, str(Path(word).resolve())))
    row = db.execute("SELECT root FROM workspaces WHERE id = ? OR manifest = ?", tuple(keys)).fetchone()
    return read(Path(row[0])) if row else None


def around(db: Connection, folder: Path) -> Prepared | None:
    """The one whose clones, sources or manifest's folder hold this folder."""
    spaces = every(db)
    found = [space for space in spaces if folder.is_relative_to(space.root)]
    found = found or [space for space in spaces if _is_near(space, folder)]
    if len(found) > 1:
        cause = f"this folder belongs to several workspaces: {some(space.id for space in found)}"
        raise Refused(Problem(cause, "name one by its id"))
    return found[0] if found else None


def _is_near(space: Prepared, folder: Path) -> bool:
    if any(folder.is_relative_to(source) for source in space.sources.values() if source):
        return True
    # A manifest in the home folder must not claim every repository below it.
    top = Path(space.manifest).parent
    between = (place for place in (folder, *folder.parents) if top in place.parents)
    return folder.is_relative_to(top) and not any((place / ".git").exists() for place in between)


def latest_run(db: Connection, space: Prepared) -> str | None:
    query = "SELECT id FROM runs WHERE instr(repo, ?) = 1 ORDER BY turn DESC"
    row = db.execute(query, (f"{space.root}/repos/",)).fetchone()
    return str(row[0]) if row else None
