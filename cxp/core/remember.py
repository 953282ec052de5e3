"""Write a memory."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from cxp.core import contradictions, git, publish, usage
from cxp.core.summarizers import Summarizer
from cxp.core.workspace import Workspace
from cxp.model import BadInput, Memory
from cxp.pool import disk
from cxp.pool.page import Page, new_id, page_name, type_name
from cxp.pool.render import render
from cxp.redact import redact
from cxp.search.table import Filter, Pool, digest_of

MAX_CONTENT = 50_000
MAX_TITLE = 300
MAX_NAME = 200
MAX_ITEMS = 50  # tags, or files


class Written(Struct, frozen=True):
    memory: Memory
    superseded: tuple[str, ...] = ()
    similar: tuple[str, ...] = ()  # close, but not surely a contradiction: the writer decides
    duplicate: bool = False  # the same text was there already


def remember(
    ws: Workspace, given: Memory, scope: str = "project", dry_run: bool = False
) -> Written:
    """Store `given`, whose title may be empty and whose type may be `auto`. It is then on disk."""
    target = destination(ws, scope)
    memory = _stamped(ws, cleaned(ws, given, dry_run), scope)
    peers = ws.pools(scope=scope)
    superseded, similar = ((), ()) if given.supersedes else contradictions.check(ws, peers, memory)
    memory = replace(memory, supersedes=given.supersedes or superseded)
    same = Filter(digest=digest_of(memory), user=memory.user)
    with disk.locked(ws.home.write_lock):
        found = [] if given.supersedes else ws.index.select([*peers, target], same, 1)
        if not found:
            page = _page(memory)
            name = page_name("memories", page)
            if not dry_run:
                store(ws, target, name, render(page))
    if ws.caller.person and not dry_run and target.name != "pending":
        confirm(ws, found[0] if found else memory)
    if found:
        return Written(found[0], duplicate=True)
    memory = replace(memory, source=name, pool=target.name, project=target.project)
    if target.name == "pending":  # it closes nothing until it is approved
        return Written(replace(memory, status="pending"), (), similar)
    return Written(memory, memory.supersedes, similar)


def destination(ws: Workspace, scope: str) -> Pool:
    """The pool that a new memory of this scope goes to."""
    if scope != "project":
        pool = ws.scope_pool(scope)
    elif ws.settings.review:
        pool = ws.pending
    else:
        repository, drafts = ws.project_pools(ws.project)[:2]
        pool = repository if publish.may_publish(ws) else drafts
    ws.check_writable(pool)
    return pool


def store(ws: Workspace, pool: Pool, name: str, text: str) -> None:
    """Add a file to a pool. The caller holds the write lock."""
    if pool.name == "project":
        publish.publish_text(ws.project, name, text)
    else:
        disk.write(disk.inside(pool.path, name), text)


def confirm(ws: Workspace, memory: Memory) -> None:
    """Note that the user vouches for this wording. That also closes its flags."""
    usage.journal(ws.home).add(memory.id, "confirmed", ws.author, digest_of(memory).hex())


def cleaned(ws: Workspace, memory: Memory, offline: bool = False) -> Memory:
    """Check the limits, redact every field, and fill in a missing title or type."""
    from cxp.summarize import builtin

    _check(memory)
    roots = ws.here.record.places if ws.here else ()

    def line(text: str | None) -> str:
        return " ".join(redact(text or "", roots).split())

    content = redact(memory.content.replace("\r\n", "\n"), roots).strip()
    if not content:
        raise BadInput("the memory has no text that may be stored")
    kind = type_name(line(memory.type))
    if kind == "auto":
        with closing(Summarizer(ws.settings, "builtin" if offline else None)) as summarizer:
            kind = summarizer.classify(content)
    files = (Path(line(path).replace("\\", "/")).as_posix() for path in memory.files if line(path))
    return replace(
        memory,
        type=kind,
        title=line(memory.title) or line(builtin.title_of(content)),
        content=content,
        tags=tuple(dict.fromkeys(filter(None, map(line, memory.tags)))),
        files=tuple(dict.fromkeys(files)),
        error=redact(memory.error or "", roots).strip() or None,
        **{key: line(getattr(memory, key)) or None for key in ("agent", "user", "conversation")},
    )


def _check(memory: Memory) -> None:
    names = (memory.type, memory.agent, memory.user, memory.conversation, *memory.tags)
    sizes = (
        ("content", len(memory.content), MAX_CONTENT, "characters"),
        ("title", len(memory.title), MAX_TITLE, "characters"),
        ("error", len(memory.error or ""), MAX_CONTENT, "characters"),
        ("a name or tag", max(len(name or "") for name in names), MAX_NAME, "characters"),
        ("a path", max(map(len, memory.files), default=0), 1000, "characters"),
        ("tags", len(memory.tags), MAX_ITEMS, "items"),
        ("files", len(memory.files), MAX_ITEMS, "items"),
    )
    for name, size, limit, unit in sizes:
        if size > limit:
            raise BadInput(f"{name} has {size:,} {unit}; the limit is {limit:,}")
    if not 1 <= memory.importance <= 10:
        raise BadInput(f"importance is {memory.importance}; it runs from 1 to 10")


def _stamped(ws: Workspace, memory: Memory, scope: str) -> Memory:
    commit = git.head(ws.project.root) if scope == "project" else None
    return replace(
        memory,
        id=new_id(),
        created=datetime.now(UTC),
        author=ws.author,
        agent=memory.agent or (ws.caller.agent and redact(ws.caller.agent)),
        commit=commit and commit[:8],
    )


def _page(memory: Memory) -> Page:
    shared = ("id", "agent", "author", "user", "conversation", "commit", "created", "tags")
    return Page(memories=(memory,), **{key: getattr(memory, key) for key in shared})
