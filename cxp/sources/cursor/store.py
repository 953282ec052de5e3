"""The Cursor CLI's store.db: one conversation, as a tree of blobs named by their hashes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from cxp.model import Problem, Session
from cxp.sources.common import database
from cxp.sources.common.contract import Found, Scan, Transcript
from cxp.sources.common.database import Database
from cxp.sources.common.files import listing
from cxp.sources.common.folders import by_hash, path_of
from cxp.sources.common.streams import sidecar
from cxp.sources.common.values import Json, dig, mapping, objects, parsed, string, text_of
from cxp.sources.cursor.talk import CursorTalk

TABLES = {"meta", "blobs"}
MESSAGE, SUBTREE, INLINE = 1, 2, 4  # fields of a protobuf node
FIXED_WIDTHS = {1: 8, 5: 4}


def is_store(path: Path) -> bool:
    return path.suffix != ".vscdb" and database.inspect(path, database.tables) >= TABLES


def find(home: Path) -> Found:
    chats = listing(home / "chats", ("store.db",), depth=2)
    for file in chain(chats, listing(home / "acp-sessions", ("store.db",), depth=1)):
        with suppress(FileNotFoundError):
            yield file if isinstance(file, Problem) else stamped(Path(file))


def stamped(path: Path) -> Transcript:
    stats = [os.stat(file) for file in (path, f"{path}-wal") if os.path.exists(file)]
    return Transcript(
        agent="cursor",
        path=str(path),
        key=path.parent.name or path.name,
        version=database.version(path),
        modified=max(stat.st_mtime for stat in stats),
        size=sum(stat.st_size for stat in stats),
    )


def directory(scan: Scan, known: Sequence[Path]) -> str | None:
    recorded = _recorded_directory(scan, database.inspect(scan.path, _meta))
    return recorded or by_hash(scan.path.parent.parent.name, "md5", known)


def _recorded_directory(scan: Scan, meta: Json) -> str:
    beside = sidecar(scan.path.with_name("meta.json"))
    return path_of(string(meta, "workspacePath") or string(beside, "cwd"))


def read(scan: Scan) -> Iterator[Session]:
    meta, messages = database.inspect(scan.path, _contents)
    talk = CursorTalk(scan, subagent=bool(meta.get("subagentInfo")))
    for message in messages:
        scan.records += 1
        if message.get("role") == "user":
            if not dig(message, "providerOptions", "cursor", "isSummary"):
                talk.prompt(text_of(message.get("content")))
        elif message.get("role") == "assistant":
            talk.reply(text_of(message.get("content")))
        elif message.get("role") not in ("system", "tool"):
            scan.unknown()
        for block in objects(message, "content"):
            id = string(block, "toolCallId")
            if block.get("type") == "tool-call":
                talk.call(id, string(block, "toolName"), block.get("args") or block.get("input"))
            elif block.get("type") == "tool-result":
                output = text_of(block.get("result"))
                exited = output.startswith("Exit code: ") and not output.startswith("Exit code: 0")
                talk.result(id, output, failed=exited or bool(block.get("isError")))
    yield talk.session(
        string(meta, "agentId") or scan.transcript.key,
        project=_recorded_directory(scan, meta),
        title=string(sidecar(scan.path.with_name("meta.json")), "title") or string(meta, "name"),
        started=meta.get("createdAt"),
    )


def _meta(db: Database) -> Json:
    row = db.execute("SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'").fetchone()
    value = row[0] or "" if row else ""
    try:
        return mapping(parsed(bytes.fromhex(value)))
    except ValueError:
        return mapping(parsed(value))


def _contents(db: Database) -> tuple[Json, list[Json]]:
    meta = _meta(db)
    messages = list(_walk(db, string(meta, "latestRootBlobId"), ()))
    if not messages:  # without a root, abandoned branches cannot be told apart
        rows = db.execute("SELECT CAST(data AS BLOB) FROM blobs ORDER BY rowid")
        messages = objects([parsed(data) for (data,) in rows if data and data[:1] == b"{"])
    return meta, messages


def _walk(db: Database, id: str, above: tuple[str, ...]) -> Iterator[Json]:
    row = db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", (id,)).fetchone()
    if not row or not row[0] or id in above:
        return
    if row[0][:1] == b"{":
        yield from objects([parsed(row[0])])
        return
    for number, value in _fields(row[0]):
        if number in (MESSAGE, SUBTREE) and len(value) == 32:
            yield from _walk(db, value.hex(), (*above, id))
        elif number == INLINE and string(message := parsed(value), "role"):
            yield message


def _fields(node: bytes) -> Iterator[tuple[int, bytes]]:
    """The length-delimited fields of a protobuf message, as far as it is one."""
    position = 0
    while position < len(node):
        key, position = _varint(node, position)
        if key & 7 == 2:
            length, position = _varint(node, position)
            yield key >> 3, node[position : position + length]
            position += length
        elif key & 7 == 0:
            position = _varint(node, position)[1]
        else:
            position += FIXED_WIDTHS.get(key & 7, len(node))


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, position + index + 1
    return 0, len(data)
