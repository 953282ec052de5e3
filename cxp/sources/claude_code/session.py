"""Read a Claude Code transcript in file order. Walking parent links would lose compacted turns."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from cxp.model import Session
from cxp.sources.claude_code import speech
from cxp.sources.claude_code.records import BOOKKEEPING, DECODER, Record
from cxp.sources.common.contract import Scan
from cxp.sources.common.streams import typed_records
from cxp.sources.common.talk import Talk
from cxp.sources.common.values import moment, string

UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
SPEAKERS = {"user": speech.user, "assistant": speech.assistant, "attachment": speech.attachment}


def header(scan: Scan) -> Record:
    """The first record that names a directory. Later ones follow the shell around."""
    fallback = Record()
    for record in typed_records(Scan(scan.transcript), DECODER):
        if record.cwd:
            return record
        if record.session_id and not fallback.session_id:
            fallback = record
    return fallback


def read(scan: Scan) -> Iterator[Session]:
    if scan.since and _may_repeat(Scan(scan.transcript, scan.since)):
        whole = _session(Scan(scan.transcript))
        yield replace(whole, turns=whole.turns[scan.since.turns :])
    else:
        yield _session(scan)


def _may_repeat(tail: Scan) -> bool:
    """Old records are sometimes appended again, and only a whole reading knows their uuids."""
    said = (r for r in typed_records(tail, DECODER) if r.type in ("user", "assistant"))
    times = (moment(record.timestamp) for record in said)
    start = next(times, None)
    return any(not (start and time and time > start) for time in times)


def _session(scan: Scan) -> Session:
    first = header(scan)
    own_file = bool(first.agent_id) or scan.path.name.startswith("agent-")
    talk = Talk(scan, subagent=bool(first.is_sidechain) and own_file)
    seen: set[str | None] = set()
    summaries: dict[str | None, str] = {}
    custom_title = ai_title = None
    for record in typed_records(scan, DECODER):
        if speaker := SPEAKERS.get(record.type):
            repeated = record.uuid and record.uuid in seen
            seen.add(record.uuid)
            # Version 1 keeps subagents in the parent's file.
            if not repeated and (talk.subagent or not record.is_sidechain):
                talk.at(record.timestamp, record.uuid)
                speaker(talk, record)
        elif record.type in ("custom-title", "ai-title"):
            custom_title, ai_title = (
                record.custom_title or custom_title,
                record.ai_title or ai_title,
            )
        elif record.type == "summary":
            summaries[record.leaf_uuid] = string(record.summary)
        elif record.type not in BOOKKEEPING:
            scan.unknown()
    own_summaries = [text for leaf, text in summaries.items() if leaf in seen]  # not another's
    return talk.session(
        _id(scan.path.stem, first, talk.subagent),
        project=first.cwd,
        title=custom_title or ai_title or next(reversed(own_summaries), None),
        started=first.timestamp,
        branch=first.git_branch,
    )


def _id(name: str, first: Record, subagent: bool) -> str:
    if subagent:  # its sessionId is the parent's
        return f"agent-{first.agent_id}" if first.agent_id else name
    return name if re.fullmatch(UUID, name) else first.session_id or name
