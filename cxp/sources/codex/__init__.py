"""Codex: sessions/YYYY/MM/DD/rollout-*.jsonl. A resume appends to the file of its first day."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from cxp.sources.codex.records import header
from cxp.sources.codex.session import read
from cxp.sources.common.contract import Found, Reader, Sample
from cxp.sources.common.files import has_jsonl_form, listing, once, setting_path, transcripts

SUFFIXES = (".jsonl", ".jsonl.zst", ".json")
OWN_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")


def locations() -> list[Path]:
    root = setting_path("CODEX_HOME", Path.home() / ".codex")
    return [root / "sessions", root / "archived_sessions"]


def find(roots: Sequence[Path]) -> Found:
    # Listings are sorted, so a plain file comes before its compressed form.
    files = (listing(folder, SUFFIXES, depth) for folder in locations() for depth in (3, 0))
    return once(transcripts("codex", chain.from_iterable(files)))


def recognises(sample: Sample) -> bool:
    return (
        any(record.get("type") in OWN_TYPES and "payload" in record for record in sample.records)
        or sample.has("id", "timestamp", "instructions")
        or sample.has("record_type")
        or sample.has("session", "items")
    )


READER = Reader(
    locations=locations,
    find=find,
    recognises=recognises,
    directory=lambda scan, known: header(scan).cwd,
    read=read,
    duplicate=has_jsonl_form,
)
