"""The parts of Codex's records that are read. Raw fields are decoded only on need."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from cxp.sources.common.contract import Scan
from cxp.sources.common.noise import inside
from cxp.sources.common.streams import json_records, records, typed_records
from cxp.sources.common.values import NULL, Json, dig, mapping, objects, string, text_of

HEADER_LINES = 50


class Item(Struct, gc=False):
    """An envelope, its payload, or an event's item. The first generation has no envelope."""

    type: str = ""
    timestamp: Any = None
    ordinal: int | None = None
    payload: "Item | None" = None
    item: "Item | None" = None
    metadata: Any = None
    record_type: str | None = None
    id: Any = None
    turn_id: Any = None
    role: str | None = None
    content: Raw = NULL
    message: Raw = NULL
    labels: Raw = field(default=NULL, name="internal_chat_message_metadata_passthrough")
    thread_name: str | None = None
    num_turns: int | None = None
    # Tool calls, and the events that repeat their results.
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Raw = NULL
    input: Raw = NULL
    action: Raw = NULL
    output: Raw = NULL
    command: Any = None
    source: Any = None
    status: Any = None
    success: Any = None
    exit_code: int | None = None
    aggregated_output: Raw = NULL
    changes: dict[str, Raw] | list[Raw] | None = None
    server: Any = None
    tool: Any = None
    result: Raw = NULL
    error: Any = None


DECODER = msgspec.json.Decoder(Item)


class Header(Struct, frozen=True):
    meta: Json
    cwd: str

    @property
    def subagent(self) -> bool:
        source = mapping(self.meta, "source")
        return (
            bool(source.keys() & {"subagent", "internal"})
            or self.meta.get("thread_source") == "subagent"
        )


def _earliest_form(scan: Scan) -> Json:
    """The TypeScript CLI wrote one object, {session, items}."""
    first = next(json_records(Scan(scan.transcript)), {}) if scan.path.suffix == ".json" else {}
    return first if "items" in first else {}


def items(scan: Scan) -> Iterator[Item]:
    if not (whole := _earliest_form(scan)):
        return typed_records(scan, DECODER)
    scan.records += len(objects(whole, "items"))
    return (DECODER.decode(msgspec.json.encode(item)) for item in objects(whole, "items"))


def header(scan: Scan) -> Header:
    """From the first session_meta: a second one is the parent's, replayed."""
    if whole := _earliest_form(scan):
        return Header(mapping(whole, "session"), string(whole, "session", "cwd"))
    meta: Json = {}
    for record in islice(records(Scan(scan.transcript)), HEADER_LINES):
        if not meta and record.get("type") == "session_meta":
            meta = mapping(record, "payload")
        elif not meta and "id" in record and "type" not in record:
            meta = record
        if cwd := string(record, "payload", "cwd") or _told_directory(record):
            return Header(meta, cwd)
    return Header(meta, "")


def _told_directory(record: Json) -> str:
    content = record.get("content") or dig(record, "payload", "content")
    context = inside(text_of(content), "environment_context")
    untagged = context.partition("Current working directory: ")[2].partition("\n")[0]
    return inside(context, "cwd") or untagged
