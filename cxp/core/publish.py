"""Publish: copy drafts into the repository as new files, and keep a copy of each."""

import time
from collections.abc import Collection
from pathlib import Path

from cxp.core import git
from cxp.core.projects import ID_FILE, Project
from cxp.core.workspace import Workspace, remote_side
from cxp.pool import disk
from cxp.pool.page import BrokenPage, Page
from cxp.pool.parse import is_page, read_page, read_text

# Two branches may both add this file, so its text must never change.
README = """\
# ContextPool

What this project's coding agents and people have learnt, kept by `cxp`. Commit it with the code.

- `sessions/`: insights from conversations with agents
- `memories/`: what a person or an agent wrote down
- `documents/`: documents, in searchable pieces
- `forgotten/`: ids of memories that were removed

Edit or delete any file by hand, or add a plain markdown note. `cxp search` reads them all.
"""
_CONTENTS = ("README.md", "sessions", "memories", "documents", "forgotten")


def may_publish(ws: Workspace) -> bool:
    """A person's command may; anything else only where that person has published before."""
    project = ws.project
    return (ws.caller.person or project.consented) and not git.in_the_middle(project.root)


def publish_draft(project: Project, name: str) -> None:
    """The caller holds the write lock."""
    project.consent()
    _add(project, name, (project.drafts / name).read_bytes())
    disk.move(project.drafts / name, project.copies / name)


def publish_text(project: Project, name: str, text: str) -> None:
    """The caller holds the write lock."""
    project.consent()
    _add(project, name, text.encode())
    disk.write(project.copies / name, text)


def _add(project: Project, name: str, data: bytes) -> None:
    """Never replaces a file."""
    files = {name: data}
    if not any((project.pool / each).exists() for each in _CONTENTS):
        files = {"README.md": README.encode(), **files}
        if project.record.provisional and not git.head(project.root):
            files = {ID_FILE: f"{project.id}\n".encode(), **files}
    for each, content in files.items():
        if not (path := disk.inside(project.pool, each)).exists():
            disk.write(path, content)


def waiting(project: Project) -> dict[str, Page]:
    """The drafts that have something to publish."""
    found = {}
    for name, _ in disk.walk(project.drafts):
        if is_page(name) and (page := _page(project.drafts, name)) and page.memories:
            found[name] = page
    return dict(sorted(found.items()))


def publish(ws: Workspace, ended: Collection[str] | None = None) -> list[str]:
    """Publish every draft; or, given `ended`, only the sessions in it and the quiet ones."""
    remote = remote_side(ws.project)  # what tokens wrote before the user first published
    for name in waiting(remote):
        with disk.locked(ws.home.write_lock):
            disk.move(remote.drafts / name, ws.project.drafts / name)
    published = []
    for name, page in waiting(ws.project).items():
        with disk.locked(ws.home.write_lock):
            path = ws.project.drafts / name
            if path.exists() and (ended is None or _is_ready(ws, page, path, ended)):
                publish_draft(ws.project, name)
                published.append(name)
    return published


def _is_ready(ws: Workspace, page: Page, path: Path, ended: Collection[str]) -> bool:
    if not page.session:
        return True
    if ws.settings.backend != "builtin" and (page.summarizer or "").startswith("builtin/"):
        return False  # the user's model has yet to see it
    quiet = time.time() - path.stat().st_mtime >= ws.settings.quiet_minutes * 60
    return quiet or page.session in ended


def settle(ws: Workspace) -> list[str]:
    """Bring the copies in line with the repository. Returns the files that it lacks."""
    project = ws.project
    with disk.locked(ws.home.write_lock):
        present = dict(disk.walk(project.pool))
        copies = dict(disk.walk(project.copies))
        drafts = dict(disk.walk(project.drafts))
        for entry in (*present.values(), *copies.values(), *drafts.values()):
            if entry.name.startswith(disk.TEMPORARY):  # left by a crash
                Path(entry.path).unlink(missing_ok=True)
        for name in filter(is_page, drafts.keys() & present.keys() - copies.keys()):
            if not name.startswith("forgotten/"):  # its publishing was interrupted
                disk.move(project.drafts / name, project.copies / name)
        for name in filter(is_page, copies.keys() & present.keys()):
            if present[name].stat().st_mtime > copies[name].stat().st_mtime:
                _adopt(project, name)
    absent = sorted(filter(is_page, copies.keys() - present.keys()))
    if not absent:
        return []
    renamed = {info.page.id for info in ws.index.pages(ws.project_pools(project)[:1])}
    pages = ((name, _page(project.copies, name)) for name in absent)
    return [n for n, p in pages if p and p.id not in renamed and (p.memories or p.forgotten)]


def _adopt(project: Project, name: str) -> None:
    """Take a hand edit into the copy, so that restoring does not undo it."""
    if same_text(project, name):
        (project.copies / name).touch()
    elif page := _page(project.pool, name):
        project.mark_edited(page.id)
        disk.write(project.copies / name, (project.pool / name).read_bytes())


def same_text(project: Project, name: str) -> bool:
    try:
        return read_text(project.pool / name) == read_text(project.copies / name)
    except BrokenPage:
        return False


def restore(ws: Workspace, missing: Collection[str], asked: bool) -> list[str]:
    """Bring back what is `missing`, if `asked` to or if the whole folder is gone."""
    if not asked and disk.entries(ws.project.pool):
        return []
    for name in missing:
        with disk.locked(ws.home.write_lock):
            _add(ws.project, name, (ws.project.copies / name).read_bytes())
    return list(missing)


def _page(folder: Path, name: str) -> Page | None:
    try:
        return read_page(folder, name)
    except BrokenPage:
        return None
