"""Windsurf: the transcripts that it writes for hooks. Its own history is encrypted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cxp.model import Problem, Session
from cxp.sources.common.contract import Found, Reader, Sample, Scan, Unreadable
from cxp.sources.common.files import listing, transcripts
from cxp.sources.common.folders import path_of, sole_holder
from cxp.sources.common.streams import records
from cxp.sources.common.talk import Talk
from cxp.sources.common.values import Json, mapping, string, text_of

ENCRYPTED = (
    "Windsurf's own history is encrypted and cannot be read; it writes readable transcripts once "
    "a post_cascade_response_with_transcript hook is registered"
)


def locations() -> list[Path]:
    return [Path.home() / ".windsurf/transcripts"]


def find(roots: Sequence[Path]) -> Found:
    readable = list(transcripts("windsurf", listing(locations()[0], (".jsonl",))))
    yield from readable
    own = Path.home() / ".codeium/windsurf/cascade"
    lost = {file.stem for file in own.glob("*.pb")} - {Path(file.path).stem for file in readable}
    if lost:
        yield Problem(str(own), ENCRYPTED, count=len(lost))


def recognises(sample: Sample) -> bool:
    own = sample.has("type", "user_input") or sample.has("type", "planner_response")
    return own or (sample.path.suffix == ".pb" and sample.path.parent.name == "cascade")


def directory(scan: Scan, known: Sequence[Path]) -> str | None:
    """None is recorded, so it is where the work was done, unless that is several projects."""
    worked, viewed = [], []
    for record in records(scan):
        worked += [string(record, "run_command", "cwd"), string(record, "code_action", "path")]
        viewed += [string(record, "view_file", "path"), string(record, "list_directory", "path")]
    return sole_holder(map(path_of, filter(None, worked if any(worked) else viewed)), known)


def read(scan: Scan) -> Iterator[Session]:
    if scan.path.suffix == ".pb":
        raise Unreadable(ENCRYPTED)
    talk = Talk(scan)
    folders = set()
    for record in records(scan):
        kind = string(record, "type")
        if not kind or not ("status" in record or kind in record):
            scan.unknown()
        elif record.get("status") != "canceled" or kind in ("user_input", "planner_response"):
            _step(talk, kind, mapping(record, kind), failed=record.get("status") == "error")
        folders.add(string(record, "run_command", "cwd"))
    folders.discard("")
    yield talk.session(scan.path.stem, project=folders.pop() if len(folders) == 1 else None)


def _step(talk: Talk, kind: str, step: Json, *, failed: bool) -> None:
    if kind == "user_input":
        talk.user(string(step, "user_response"))
    elif kind == "planner_response":
        talk.assistant(string(step, "response"))
    elif kind == "code_action":
        if not failed and "REJECT" not in string(step, "acknowledgement_type"):
            talk.edit([string(step, "path")])
    elif kind == "run_command":
        if not step.get("user_rejected"):
            talk.tool(kind, step, step.get("output"), failed=failed or bool(step.get("exit_code")))
    elif kind == "mcp_tool":
        name = f"{string(step, 'server_name')}.{string(step, 'tool_name')}"
        talk.tool(name, None, text_of([step.get("result"), step.get("error")]), failed=failed)


READER = Reader(
    locations=locations, find=find, recognises=recognises, directory=directory, read=read
)
