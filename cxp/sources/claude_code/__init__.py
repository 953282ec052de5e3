"""Claude Code: projects/<slug>/<session id>.jsonl, appended to while the agent runs."""

import os
from collections.abc import Sequence
from pathlib import Path

from cxp.model import Problem
from cxp.sources.claude_code.session import header, read
from cxp.sources.common.contract import Found, Reader, Sample
from cxp.sources.common.files import listing, setting_path, transcripts
from cxp.sources.common.streams import sidecar
from cxp.sources.common.values import dig, string

# A session in which nothing was said may hold only these.
OWN_TYPES = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")


def locations() -> list[Path]:
    if os.environ.get("CLAUDE_CONFIG_DIR"):
        return [setting_path("CLAUDE_CONFIG_DIR", Path()) / "projects"]
    return [Path.home() / ".claude/projects", Path.home() / ".config/claude/projects"]


def find(roots: Sequence[Path]) -> Found:
    for folder in {place.resolve(): place for place in reversed(locations())}.values():
        files = listing(folder, (".jsonl",), depth=1)
        own = (f for f in files if isinstance(f, Problem) or not f.name.startswith("agent-"))
        yield from transcripts("claude-code", own)


def recognises(sample: Sample) -> bool:
    return (
        sample.has("type", "uuid", "sessionId")
        or sample.has("type", "leafUuid")
        or any(
            record.get("type") in OWN_TYPES
            or (record.get("type") in ("user", "assistant") and dig(record, "message", "content"))
            or (string(record, "type").endswith("-title") and "sessionId" in record)
            for record in sample.records
        )
    )


def retention(default: int) -> int | None:
    days = dig(sidecar(locations()[0].with_name("settings.json")), "cleanupPeriodDays")
    return days if isinstance(days, int) else default


READER = Reader(
    locations=locations,
    find=find,
    recognises=recognises,
    directory=lambda scan, known: header(scan).cwd,
    read=read,
    retention=retention,
)
