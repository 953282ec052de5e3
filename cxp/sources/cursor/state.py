"""The rows of Cursor's state.vscdb. It holds login tokens too, so only named keys are read."""

import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from cxp.sources.common import database
from cxp.sources.common.database import Database
from cxp.sources.common.values import Json, mapping, objects, parsed, string, strings

CHAT_TABS = "workbench.panel.aichat.view.aichat.chatdata"
ORDER = "fullConversationHeadersOnly"


def item(db: Database, key: str, table: str = "ItemTable") -> Any:
    if table not in database.tables(db):
        return None
    row = db.execute(f"SELECT value FROM {table} WHERE key = ?", (key,)).fetchone()
    return parsed(row[0]) if row else None


def stamps(db: Database) -> Iterator[tuple[str, str, object]]:
    """The id, version and time of each conversation that is not empty."""
    if "cursorDiskKV" in database.tables(db):
        query = "SELECT key, CAST(value AS BLOB) FROM cursorDiskKV WHERE key > ? AND key < ?"
        for key, value in db.execute(query, _range("composerData")):
            id, composer = key.partition(":")[2], parsed(value)
            damaged = composer is None and value not in (None, b"", b"null")
            if damaged or objects(composer, ORDER) or objects(composer, "conversation"):
                version = f"{zlib.crc32(value)}:{_bubble_stamp(db, id, composer)}"
                yield id, version, _changed(mapping(composer))
    for id, composer in _legacy(db).items():
        yield id, str(zlib.crc32(msgspec.json.encode(composer))), _changed(composer)


def _changed(composer: Json) -> object:
    return composer.get("lastUpdatedAt") or composer.get("createdAt")


def _range(prefix: str) -> tuple[str, str]:
    return f"{prefix}:", f"{prefix};"


def _bubble_stamp(db: Database, id: str, composer: Any) -> str:
    """A rewritten row gets a new rowid. The last bubble is the one that still changes."""
    query = "SELECT count(*), max(rowid) FROM cursorDiskKV WHERE key > ? AND key < ?"
    count, newest = db.execute(query, _range(f"bubbleId:{id}")).fetchone()
    last = "".join(string(header, "bubbleId") for header in objects(composer, ORDER)[-1:])
    query = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"
    row = db.execute(query, (f"bubbleId:{id}:{last}",)).fetchone()
    return f"{count}:{newest}:{zlib.crc32(row[0]) if row and row[0] else 0}"


def _legacy(db: Database) -> dict[str, Json]:
    """The chat tabs and composers that a workspace holds whole, both in the shape of composers."""
    found = {string(c, "composerId"): c for c in listed_composers(db)}
    for tab in objects(item(db, CHAT_TABS), "tabs"):
        found[string(tab, "tabId")] = {
            "name": tab.get("chatTitle"),
            "createdAt": tab.get("lastSendTime"),
            "conversation": tab.get("bubbles"),
        }
    return {id: chat for id, chat in found.items() if id and objects(chat, "conversation")}


def listed_composers(db: Database) -> list[Json]:
    return objects(item(db, "composer.composerData"), "allComposers")


def open_composers(db: Database) -> list[str]:
    selected = strings(item(db, "composer.composerData"), "selectedComposerIds")
    return [string(composer, "composerId") for composer in listed_composers(db)] + selected


def composer(db: Database, id: str) -> Json:
    current = mapping(item(db, f"composerData:{id}", "cursorDiskKV"))
    return current or _legacy(db).get(id, {})


def bubbles(db: Database, id: str, composer: Json) -> Iterator[Json]:
    """In the composer's order, since keys are random and times tie. A missing one is empty."""
    if not (order := objects(composer, ORDER)):
        yield from objects(composer, "conversation")
    for header in order:
        yield mapping(item(db, f"bubbleId:{id}:{header.get('bubbleId')}", "cursorDiskKV"))


def header(db: Database, id: str) -> Json:
    """What Cursor 3 records about a composer elsewhere: its workspace, and if it is a subagent."""
    if "composerHeaders" in database.tables(db):
        rows = db.execute("SELECT * FROM composerHeaders WHERE composerId = ?", (id,))
        for row in rows:
            columns = dict(zip((column[0] for column in rows.description), row, strict=True))
            return mapping(parsed(columns.get("value"))) | columns
    listed = objects(item(db, "composer.composerHeaders"), "allComposers")
    return next((entry for entry in listed if entry.get("composerId") == id), {})


def branch(db: Database, id: str) -> str:
    if "cursorDiskKV" not in database.tables(db):
        return ""
    query = "SELECT value FROM cursorDiskKV WHERE key > ? AND key < ? ORDER BY rowid LIMIT 5"
    for (value,) in db.execute(query, _range(f"messageRequestContext:{id}")):
        first = string(parsed(value), "gitStatusRaw").partition("\n")[0]
        if first.startswith("On branch "):
            return first.removeprefix("On branch ")
    return ""
