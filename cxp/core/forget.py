"""Forget: remove a memory's text from everywhere that cxp controls, and leave a tombstone."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from cxp.core import browse, change, git, publish, usage
from cxp.core.workspace import Workspace
from cxp.model import Memory
from cxp.pool import archive, disk, edit
from cxp.pool.page import BrokenPage, Page, closes, tombstone_name
from cxp.pool.parse import is_page, read_page
from cxp.pool.render import render
from cxp.search.table import Pool


class Forgotten(Struct, frozen=True):
    id: str
    title: str
    remains: list[str]  # where the text can still be found


def forget(ws: Workspace, text: str, dry_run: bool = False) -> Forgotten:
    ws, pool, memory = change.locate(ws, text)
    copies = browse.copies(ws, memory.id)
    teams = [holder.name[5:] for holder, _ in copies if holder.name.startswith("team:")]
    remains = [f"the team {t} holds it until `cxp team push`, then in git history" for t in teams]
    result = Forgotten(memory.id, memory.title, _remains(ws, pool, memory) + remains)
    if dry_run:
        return result
    closed = closes(memory) if pool.name != "pending" else {}
    stone = render(Page(id=memory.id, forgotten=True, supersedes=closed))
    with disk.locked(ws.home.write_lock):
        # The tombstone comes first: from then on the memory is not served, whatever happens.
        if pool.project:
            disk.write(ws.project.drafts / tombstone_name(memory.id), stone)
            if pool.name not in ("private", "pending") and _is_shared(ws, pool):
                publish.publish_text(ws.project, tombstone_name(memory.id), stone)
        else:
            disk.write(pool.path / tombstone_name(memory.id), stone)
        for holder, copy in copies:
            _remove(ws, holder.path, copy.source or "", copy)
        if pool.name == "project" and (ws.project.copies / (memory.source or "")).exists():
            _remove(ws, ws.project.copies, memory.source or "", memory)
    usage.journal(ws.home).remove(memory.id)
    old = [replace(memory, title=w.title, content=w.content) for w in memory.earlier]
    ws.index.scrub([holder for holder, _ in copies], [memory, *old])
    return result


def follow_tombstones(ws: Workspace) -> None:
    """Remove from this user's copies what a teammate has forgotten."""
    project = ws.project
    if project.pool.is_symlink() or (project.pool / "forgotten").is_symlink():
        return
    here = {entry.name for entry in disk.entries(project.drafts / "forgotten")}
    stones = {e.name for e in disk.entries(project.pool / "forgotten") if is_page(e.name)} - here
    pages = (_read(project.pool, f"forgotten/{name}") for name in stones)
    gone = {page.id: page for page in pages if page and page.forgotten}
    if not gone:
        return
    with disk.locked(ws.home.write_lock):
        for name, _ in list(disk.walk(project.copies)):
            page = _read(project.copies, name) if is_page(name) else None
            for memory in page.memories if page else ():
                if memory.id in gone:
                    name = _remove(ws, project.copies, name, memory)
        for page in gone.values():
            disk.write(project.drafts / tombstone_name(page.id), render(page))


def _is_shared(ws: Workspace, pool: Pool) -> bool:
    return pool.name == "project" or ws.project.consented


def _remove(ws: Workspace, folder: Path, name: str, memory: Memory) -> str:
    """Returns the name that the file now has."""
    page = edit.rewrite(folder, name, memory.id, None)
    if ws.here and page.session:
        ws.project.mark_edited(page.id)
    # In the user's own folders an empty page stays, to say which turns were summarized.
    husk = page.turns and folder.is_relative_to(ws.home.data)
    if not page.memories and not husk:
        (folder / name).unlink()
        return name
    return edit.drop_echo(folder, name, page, memory)


def _remains(ws: Workspace, pool: Pool, memory: Memory) -> list[str]:
    found = []
    path = pool.path / (memory.source or "")
    if pool.name == "project" and git.ask(pool.path, "log", "--all", "-1", "--", str(path)):
        found.append(f"git history still holds it, in {memory.source}")
    if pool.project and memory.session and memory.agent:
        if archive.path_of(ws.project.archive, memory.agent, memory.session).exists():
            found.append(
                "the archive still holds its conversation;"
                f" `cxp exclude {memory.session} --purge` removes that"
            )
        found.append(f"{memory.agent}'s own transcript is not changed")
    return found


def _read(folder: Path, name: str) -> Page | None:
    with suppress(BrokenPage):
        return None if (folder / name).is_symlink() else read_page(folder, name)
    return None
