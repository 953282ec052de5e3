"""Projects: finding the one around a folder, and remembering those this user has worked in."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cxp.core import git
from cxp.core.home import Home
from cxp.pool import disk
from cxp.pool.page import UUID, derived_id, new_id, safe_name

POOL = "ContextPool"
ID_FILE = ".project"  # only where there is no commit to derive the id from
_RECORD = "project.json"


class Record(Struct, frozen=True):
    id: str  # the same in every clone
    anchor: str  # the same for every work tree of one clone
    places: tuple[str, ...]  # every folder that it has been in, the main one first
    provisional: bool = False  # the id is random, as there was nothing to derive it from


class Project(Struct, frozen=True):
    root: Path  # this work tree
    store: Path  # its folder among the user's data
    record: Record

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def pool(self) -> Path:
        return self.root / POOL

    @property
    def drafts(self) -> Path:
        return self.store / "private"

    @property
    def pending(self) -> Path:
        return self.store / "pending"

    @property
    def copies(self) -> Path:
        """A copy of each file that this user has published."""
        return self.store / "published"

    @property
    def archive(self) -> Path:
        return self.store / "archive"

    @property
    def places(self) -> list[Path]:
        return [Path(place) for place in self.record.places]

    @property
    def consented(self) -> bool:
        """Whether this user has published here. A cloned pool is no consent."""
        return (self.store / "consent").exists()

    def consent(self) -> None:
        if not self.consented:
            disk.write(self.store / "consent", "")

    def is_edited(self, page_id: str) -> bool:
        return (self.store / "edited" / page_id).exists()

    def mark_edited(self, page_id: str) -> None:
        """Somebody changed this page or built on its ids, so no sync may remake it."""
        if not self.is_edited(page_id):
            disk.write(self.store / "edited" / page_id, "")

    def holds(self, directory: str, aliases: Iterable[str] = ()) -> bool:
        """Whether a session that ran in `directory` belongs here."""
        if not os.path.isabs(directory):
            return False
        mine = {*self.places, *(Path(alias).expanduser().resolve() for alias in aliases)}
        folders = list(_upwards(Path(directory).resolve()))
        for folder in folders:
            if git.git_folder(folder):
                return _anchor(folder) == self.record.anchor or folder in mine - {*self.places}
            if folder in mine:
                return True
            if _has_pool(folder) and not any(map(git.git_folder, folders)):
                return False
        return False


def find_root(folder: Path) -> Path | None:
    """None for the home folder and the top of the file system, which are never projects."""
    folder = folder.resolve()
    folders = list(_upwards(folder))
    for marks in (git.git_folder, _has_pool):
        if found := next(filter(marks, folders), None):
            return found
    return folders[0] if folders else None


def open_project(home: Home, root: Path) -> Project:
    """The project whose top is `root`. It is remembered from now on."""
    anchor = _anchor(root)
    usual = _load(home.data / "projects" / safe_name(anchor))
    known = [usual] if usual and usual.record.anchor == anchor else known_projects(home)
    found = next((p for p in known if p.record.anchor == anchor), None)
    if found and str(root) in found.record.places:
        return replace(found, root=root)
    with disk.locked(home.write_lock):
        return _register(home, root, anchor)


def refreshed(project: Project) -> Project:
    """Note new work trees while they exist, and a lasting id once there is one."""
    record = project.record
    places = (*record.places, *map(str, git.worktrees(project.root)))
    record = replace(record, places=tuple(dict.fromkeys(places)))
    if record.provisional and (lasting := _lasting_id(project.root)):
        record = replace(record, id=lasting, provisional=False)
    return project if record == project.record else _save(replace(project, record=record))


def known_projects(home: Home) -> list[Project]:
    found = (_load(Path(entry.path)) for entry in disk.entries(home.data / "projects"))
    return sorted(filter(None, found), key=lambda project: project.root)


def _register(home: Home, root: Path, anchor: str) -> Project:
    known = known_projects(home)
    lasting = _lasting_id(root)
    same = (p for p in known if p.record.anchor == anchor)
    moved = (p for p in known if p.id == lasting and not os.path.exists(p.record.anchor))
    main = anchor if git.git_folder(Path(anchor)) else str(root)
    if old := next(same, None) or next(moved, None):
        places = tuple(dict.fromkeys((main, *old.record.places, str(root))))
        return _save(Project(root, old.store, replace(old.record, anchor=anchor, places=places)))
    store = home.data / "projects" / safe_name(anchor)
    while _load(store):  # it belongs to a project that has moved away
        store = store.with_name(f"{store.name}x")
    places = tuple(dict.fromkeys((main, str(root))))
    return _save(Project(root, store, Record(lasting or new_id(), anchor, places, not lasting)))


def _lasting_id(root: Path) -> str | None:
    with suppress(OSError, ValueError):
        marker = root / POOL / ID_FILE
        if not marker.is_symlink() and (found := UUID.search(marker.read_text("utf-8")[:100])):
            return found[0]
    commit = git.first_commit(root)
    return derived_id("project", commit) if commit else None


def _anchor(root: Path) -> str:
    common = git.common_folder(root)
    return str(root if not common else common.parent if common.name == ".git" else common)


def _upwards(folder: Path) -> Iterator[Path]:
    home = Path.home().resolve()
    for each in (folder, *folder.parents):
        if each in (home, each.parent):
            return
        yield each


def _has_pool(folder: Path) -> bool:
    return os.path.isdir(folder / POOL)


def _load(store: Path) -> Project | None:
    try:
        record = msgspec.json.decode((store / _RECORD).read_bytes(), type=Record)
        return Project(Path(record.places[0]), store, record)
    except (OSError, IndexError, msgspec.DecodeError):
        return None  # it is written again when the project is next opened


def _save(project: Project) -> Project:
    disk.write(project.store / _RECORD, msgspec.json.format(msgspec.json.encode(project.record)))
    return project
