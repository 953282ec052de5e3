"""Conversations in the Cursor editor's databases, global and per workspace."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cxp.model import Session
from cxp.sources.common import database
from cxp.sources.common.contract import Found, Scan, Transcript, Unreadable
from cxp.sources.common.database import Database
from cxp.sources.common.editors import workspace_directory
from cxp.sources.common.files import subfolders
from cxp.sources.common.folders import path_of, sole_holder
from cxp.sources.common.tools import PATH_KEYS
from cxp.sources.common.values import Json, dig, mapping, objects, parsed, seconds, string, text_of
from cxp.sources.cursor import state
from cxp.sources.cursor.talk import CursorTalk

FILE = "state.vscdb"
UNFINISHED = ("loading", "pending", "running")


def find(user: Path) -> Found:
    for folder in (user / "globalStorage", *subfolders(user / "workspaceStorage")):
        yield from split(folder / FILE)


def split(path: Path) -> Found:
    def listed(db: Database) -> Iterator[Transcript]:
        written = path.stat().st_mtime
        for id, version, time in state.stamps(db):
            yield database.session("cursor", path, id, version, seconds(time, written))

    return database.sessions_in(path, listed)


def directory(scan: Scan, known: Sequence[Path]) -> str | None:
    def work(db: Database) -> str | None:
        id = scan.transcript.key
        composer = state.composer(db, id)
        if folder := _workspace(scan, state.header(db, id) | composer):
            return folder
        bubbles = list(state.bubbles(db, id, composer))
        return _bubble_directory(bubbles) or sole_holder(_paths(composer, bubbles), known)

    return database.inspect(scan.path, work)


def _workspace(scan: Scan, composer: Json) -> str:
    if own := workspace_directory(scan.path.parent):
        return own
    uri = dig(composer, "workspaceIdentifier", "uri")
    if (
        folder := string(uri)
        or string(uri, "fsPath")
        or string(uri, "external")
        or string(uri, "path")
    ):
        return path_of(folder)
    storage = scan.path.parent.with_name("workspaceStorage")
    if name := string(composer, "workspaceIdentifier", "id") or string(composer, "workspaceId"):
        return workspace_directory(storage / name)
    return _owners(storage, database.version(scan.path)).get(scan.transcript.key, "")


@lru_cache(maxsize=4)
def _owners(storage: Path, version: str) -> dict[str, str]:
    """Each composer's folder, by the workspaces' own lists. One that two claim has none."""
    owners: dict[str, str] = {}
    for workspace in subfolders(storage):
        with suppress(OSError, Unreadable):
            folder = workspace_directory(workspace)
            for id in database.inspect(workspace / FILE, state.open_composers) if folder else ():
                owners[id] = folder if owners.get(id, folder) == folder else ""
    return owners


def _bubble_directory(bubbles: list[Json]) -> str:
    folders = (string(bubble, "workspaceProjectDir") for bubble in bubbles)
    # Some builds put Cursor's own folder for the project there.
    return next((f for f in folders if f and ".cursor/projects" not in f.replace("\\", "/")), "")


def _edited(composer: Json) -> list[str]:
    return [*mapping(composer, "codeBlockData"), *mapping(composer, "originalFileStates")]


def _paths(composer: Json, bubbles: list[Json]) -> list[str]:
    arguments = [_arguments(mapping(bubble, "toolFormerData")) for bubble in bubbles]
    used = [string(given, key) for given in arguments for key in PATH_KEYS]
    return [path_of(path) for path in _edited(composer) + used if path]


def _arguments(tool: Json) -> Json:
    raw = tool.get("rawArgs")
    return mapping(parsed(tool.get("params"))) | (mapping(parsed(raw)) or {"input": raw})


def read(scan: Scan) -> Iterator[Session]:
    id = scan.transcript.key

    def work(db: Database) -> tuple[Json, list[Json], str]:
        if not (composer := state.composer(db, id)):
            raise Unreadable("this chat's record is damaged or gone")
        bubbles = list(state.bubbles(db, id, composer))
        return state.header(db, id) | composer, bubbles, state.branch(db, id)

    composer, bubbles, branch = database.inspect(scan.path, work)
    subagent = composer.get("isSubagent") or composer.get("subagentInfo")
    talk = CursorTalk(scan, subagent=bool(subagent))
    scan.records += 1
    for bubble in bubbles:
        _bubble(talk, bubble, composer)
    yield talk.session(
        id,
        project=_workspace(scan, composer) or _bubble_directory(bubbles),
        title=string(composer, "name"),
        started=composer.get("createdAt"),
        branch=branch,
    )


def _bubble(talk: CursorTalk, bubble: Json, composer: Json) -> None:
    talk.at(bubble.get("createdAt"), bubble.get("bubbleId") or bubble.get("id"))
    text = string(bubble, "text") or string(bubble, "rawText")
    if not bubble:
        talk.scan.skip("a listed message is missing")
    elif bubble.get("type") in (1, "user"):
        if not bubble.get("isSimulatedMsg"):
            talk.prompt(text)
    elif bubble.get("type") in (2, "ai"):
        if not bubble.get("isThought"):
            talk.reply(text)
        if string(bubble, "toolFormerData", "name"):
            _tool(talk, bubble["toolFormerData"])
        else:  # before there were tools, edits were code blocks
            uris = [mapping(block, "uri") for block in objects(bubble, "codeBlocks")]
            edited = set(map(path_of, _edited(composer)))
            talk.edit(p for u in uris if (p := path_of(f"file://{string(u, 'path')}")) in edited)
    else:
        talk.scan.unknown()


def _tool(talk: CursorTalk, tool: Json) -> None:
    result = parsed(tool.get("result"))
    declined = tool.get("userDecision") == "rejected" or dig(result, "rejected")
    if declined or tool.get("status") in (*UNFINISHED, "cancelled"):
        return
    failed = (
        tool.get("status") != "completed" or dig(result, "exitCode") or dig(result, "exitCodeV2")
    )
    error = parsed(tool.get("error"))
    inner = string(result, "result")  # of an MCP tool: JSON once more
    output = (
        string(result, "output")
        or string(error, "modelVisibleErrorMessage")
        or string(tool, "error")
        or text_of(dig(parsed(inner), "content"))
        or inner
    )
    talk.tool(tool["name"], _arguments(tool), output, failed=bool(failed))
