"""Kiro CLI, formerly Amazon Q: live logs, a database, and two generations of `/chat save`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from cxp.model import Problem, Session
from cxp.sources.common import database
from cxp.sources.common.contract import Found, Reader, Sample, Scan, Transcript, Unreadable
from cxp.sources.common.database import Database
from cxp.sources.common.editors import application_folder
from cxp.sources.common.files import listing, once, setting_path, transcripts
from cxp.sources.common.streams import json_records, sidecar
from cxp.sources.common.values import Json, mapping, objects, parsed, seconds, string
from cxp.sources.kiro.sessions import from_history, from_log

EXPORT = "kiro-session-export-v1"
KINDS = ("Prompt", "AssistantMessage", "ToolResults")
TABLES = {"conversations", "conversations_v2"}


def locations() -> list[Path]:
    data = application_folder("XDG_DATA_HOME", ".local/share")
    live = setting_path("KIRO_HOME", Path.home() / ".kiro") / "sessions/cli"
    return [live, data / "kiro-cli/data.sqlite3", data / "amazon-q/data.sqlite3"]


def find(roots: Sequence[Path]) -> Found:
    live, *databases = locations()
    yield from once(chain(transcripts("kiro", listing(live, (".jsonl",))), *map(split, databases)))
    editor = application_folder() / "Kiro/User/globalStorage/kiro.kiroagent"
    if editor.is_dir():
        yield Problem(str(editor), "chats in the Kiro IDE cannot be read, only those of Kiro CLI")


def recognises(sample: Sample) -> bool:
    return (
        bool(sample.tables & TABLES)
        or sample.has("conversation_id", "history")
        or any(
            string(record, "format").startswith("kiro-session-export")
            or (record.get("kind") in KINDS and "data" in record)
            for record in sample.records
        )
    )


def split(path: Path) -> Found:
    """The database holds logins too. Only the two tables of conversations are read."""

    def listed(db: Database) -> Iterator[Transcript]:
        written, tables = path.stat().st_mtime, database.tables(db)
        if "conversations_v2" in tables:
            query = "SELECT conversation_id, updated_at, length(value) FROM conversations_v2"
            for id, time, length in db.execute(f"{query} ORDER BY updated_at DESC"):
                yield database.session("kiro", path, id, f"{time}:{length}", seconds(time, written))
        if "conversations" in tables:
            for folder, value in db.execute("SELECT key, value FROM conversations"):
                id = string(parsed(value), "conversation_id") or folder
                yield database.session("kiro", path, id, str(len(value or "")), written)

    return once(database.sessions_in(path, listed))


def _row(db: Database, id: str) -> tuple[str, Json, object]:
    """The conversation's directory, its content and when it began."""
    tables = database.tables(db)
    if "conversations_v2" in tables:
        query = "SELECT key, value, created_at FROM conversations_v2 WHERE conversation_id = ?"
        for folder, value, created in db.execute(f"{query} ORDER BY updated_at DESC", (id,)):
            return folder, mapping(parsed(value)), created
    if "conversations" in tables:
        query = "SELECT key, value FROM conversations WHERE key = ? OR instr(value, ?)"
        for folder, value in db.execute(query, (id, id)):
            if id in (folder, string(saved := parsed(value), "conversation_id")):
                return folder, mapping(saved), None
    raise Unreadable("this conversation is no longer in the database")


def directory(scan: Scan, known: Sequence[Path]) -> str | None:
    if id := scan.transcript.key:
        return database.inspect(scan.path, lambda db: _row(db, id))[0]
    return string(_beside(scan), "cwd") or next(read(scan)).project


def _beside(scan: Scan) -> Json:
    return mapping(sidecar(scan.path.with_suffix(".json"))) if scan.path.suffix == ".jsonl" else {}


def read(scan: Scan) -> Iterator[Session]:
    if id := scan.transcript.key:
        folder, saved, created = database.inspect(scan.path, lambda db: _row(db, id))
        yield from_history(scan, saved, folder, created)
        return
    records = json_records(scan)
    if (first := next(records, None)) is None:
        return
    if "history" in first:
        yield from_history(scan, first)
    elif first.get("format") == EXPORT:
        scan.records += len(objects(first, "log_entries"))
        yield from_log(scan, mapping(first, "metadata"), objects(first, "log_entries"))
    elif "format" in first:
        raise Unreadable(f"a Kiro export in another format than {EXPORT}")
    else:
        yield from_log(scan, _beside(scan), chain([first], records))


READER = Reader(
    locations=locations,
    find=find,
    recognises=recognises,
    directory=directory,
    read=read,
    split=split,
)
