"""OpenCode's three stores, each brought into the shape of an export."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cxp.model import Problem
from cxp.sources.common import database
from cxp.sources.common.contract import Found, Scan, Transcript, Unreadable
from cxp.sources.common.database import Database
from cxp.sources.common.files import listing
from cxp.sources.common.streams import document, sidecar
from cxp.sources.common.values import Json, dig, mapping, objects, parsed, seconds, string

# A session whose parent is gone is the only record of its work, so it counts as its own.
PARENT = "(SELECT parent.id FROM session parent WHERE parent.id = session.parent_id)"
# Rows change in place, and the session's own time can lag behind them.
CHANGES = "SELECT session_id, count(*), max(time_updated), total(time_updated) FROM {} GROUP BY 1"


def split(path: Path, *, subagents: bool = True) -> Found:
    def listed(db: Database) -> Iterator[Transcript]:
        tables = [{r[0]: r[1:] for r in db.execute(CHANGES.format(t))} for t in ("message", "part")]
        for id, updated, parent in db.execute(f"SELECT id, time_updated, {PARENT} FROM session"):
            if subagents or not parent:
                changes = [table.get(id, (0, 0, 0)) for table in tables]
                newest = max(seconds(time, 0) for time in (updated, *(c[1] for c in changes)))
                yield database.session("opencode", path, id, f"{updated}:{changes}", newest)

    return database.sessions_in(path, listed)


def stamp(file: Transcript) -> Transcript:
    """In the tree, a session grows by files elsewhere."""
    path = Path(file.path)
    messages = _files(path, "message", path.stem)
    parts = _files(path, "part", messages[-1].stem) if messages else []
    times = [member.stat().st_mtime_ns for member in messages + parts]
    newest = max([file.modified, *(time / 1e9 for time in times)])
    return replace(file, version=f"{file.version}:{len(times)}:{sum(times)}", modified=newest)


def _files(session: Path, kind: str, owner: str) -> list[Path]:
    folder = session.parent.parent.parent / kind / owner
    return [Path(file) for file in listing(folder, (".json",)) if not isinstance(file, Problem)]


def info(scan: Scan) -> Json:
    if scan.transcript.key:
        return database.inspect(scan.path, lambda db: _info(db, scan.transcript.key))
    whole = mapping(document(scan.path))
    return mapping(whole, "info") or whole


def load(scan: Scan) -> tuple[Json, list[Json]]:
    """The session's facts, and its messages as {info, parts}. What is damaged is None."""
    if id := scan.transcript.key:
        return database.inspect(scan.path, lambda db: (_info(db, id), _messages(db, id)))
    whole = mapping(document(scan.path))
    if "info" in whole:
        return mapping(whole, "info"), objects(whole, "messages")
    if "directory" not in whole:
        raise Unreadable("neither an OpenCode export nor one of its session files")
    messages: list[Json] = [
        {"info": sidecar(file), "parts": list(map(sidecar, _files(scan.path, "part", file.stem)))}
        for file in _files(scan.path, "message", string(whole, "id"))
    ]
    return whole, sorted(messages, key=lambda m: seconds(dig(m, "info", "time", "created"), 0))


def _info(db: Database, id: str) -> Json:
    query = f"SELECT directory, title, time_created, {PARENT} FROM session WHERE id = ?"
    if not (row := db.execute(query, (id,)).fetchone()):
        raise Unreadable("this session is no longer in the database")
    directory, title, created, parent = row
    time = {"created": created}
    return {"id": id, "directory": directory, "title": title, "time": time, "parentID": parent}


def _messages(db: Database, id: str) -> list[Json]:
    parts: dict[str, list[Any]] = {}
    query = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
    for message, data in db.execute(query, (id,)):
        parts.setdefault(message, []).append(parsed(data))
    query = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY 2, 1"
    return [
        {
            "info": {"id": key, "time": {"created": time}} | mapping(parsed(data)),
            "parts": parts.get(key, []),
        }
        for key, time, data in db.execute(query, (id,))
    ]
