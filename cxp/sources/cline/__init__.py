"""Cline, Roo Code and Kilo Code: a folder for each task, or the Cline CLI's pair of files."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from cxp.model import Session
from cxp.sources.cline import api, ui
from cxp.sources.common.contract import Found, Reader, Sample, Scan, Unreadable
from cxp.sources.common.editors import CURSOR, OTHER_FORKS, VS_CODE, user_folders
from cxp.sources.common.files import listing, once, setting_path, transcripts
from cxp.sources.common.streams import document, opened, sidecar
from cxp.sources.common.talk import Talk
from cxp.sources.common.values import Json, dig, mapping, objects, parsed, string, text_of

EXTENSIONS = ("saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "kilocode.kilo-code")
UI, API, CLI = "ui_messages.json", "api_conversation_history.json", ".messages.json"
TOLD_DIRECTORY = rb"# Current (?:Working|Workspace) Directory \((.+?)\) Files"
CUSTOM_STORAGE = r'"(?:roo-cline|kilo-code)\.customStoragePath"\s*:\s*("(?:[^"\\]|\\.)+")'


def locations() -> list[Path]:
    """The CLI's folder, then those of tasks."""
    data = setting_path(
        "CLINE_DATA_DIR", setting_path("CLINE_DIR", Path.home() / ".cline") / "data"
    )
    users = user_folders(VS_CODE + CURSOR + OTHER_FORKS)
    users = [user for user in users if user == users[0] or user.is_dir()]
    return [
        setting_path("CLINE_SESSION_DATA_DIR", data / "sessions"),
        data / "tasks",
        *(user / "globalStorage" / name / "tasks" for user in users for name in EXTENSIONS),
        *(folder / "tasks" for user in users for folder in _custom_storage(user)),
    ]


def _custom_storage(user: Path) -> list[Path]:
    try:
        settings = (user / "settings.json").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    return [Path(path) for value in re.findall(CUSTOM_STORAGE, settings) if (path := parsed(value))]


def find(roots: Sequence[Path]) -> Found:
    sessions, *tasks = locations()
    files = chain(
        listing(sessions, (CLI,), depth=1),
        *(listing(folder, (name,), depth=1) for name in (UI, API) for folder in tasks),
    )
    return once(transcripts("cline", files), name=lambda path: _name(Path(path)))


def _name(path: Path) -> str:
    return path.parent.name if path.name in (UI, API) else path.name.removesuffix(CLI)


def recognises(sample: Sample) -> bool:
    return (
        sample.path.name in (UI, API)
        or sample.has("ts", "type", "say")
        or sample.has("sessionId", "agent", "messages")
        or any(
            "role" in record
            and re.search("^<task>|<environment_details>", text_of(record.get("content")))
            for record in sample.records[:1]
        )
    )


def _facts(path: Path) -> Json:
    """What is kept about the session beside its messages."""
    if path.name.endswith(CLI):
        return mapping(sidecar(path.with_name(f"{_name(path)}.json")))
    if item := mapping(sidecar(path.with_name("history_item.json"))):
        return item
    history = objects(sidecar(path.parent.parent.parent / "state/taskHistory.json"))
    return next((task for task in history if str(task.get("id")) == path.parent.name), {})


def _directory(path: Path, facts: Json) -> str:
    recorded = (string(facts, key) for key in ("cwd", "cwdOnTaskInitialization", "workspace"))
    if folder := next(filter(None, recorded), ""):
        return folder
    for file in (path, path.with_name(API)) if path.name == UI else (path,):
        if file.is_file():
            with opened(file) as stream:
                match = re.search(TOLD_DIRECTORY, stream.read(1 << 20))
            if match:  # it lies inside one or two JSON strings
                return re.sub(r"\\+", r"\\", match[1].decode("utf-8", "replace"))
    return ""


def read(scan: Scan) -> Iterator[Session]:
    whole, facts = document(scan.path), _facts(scan.path)
    entries = whole if isinstance(whole, list) else dig(whole, "messages")
    if not isinstance(entries, list):
        raise Unreadable("not a list of Cline messages")
    scan.records += len(entries)
    talk = Talk(scan, subagent=string(whole, "agent") not in ("", "lead"))
    shown = any("say" in entry or "ask" in entry for entry in objects(entries))
    (ui.add if shown else api.add)(talk, list(map(mapping, entries)))
    in_task = scan.path.name in (UI, API)
    yield talk.session(
        string(whole, "sessionId") or (scan.path.parent.name if in_task else talk.made_up_id()),
        project=_directory(scan.path, facts),
        title=string(facts, "metadata", "title"),
        started=facts.get("started_at"),
    )


READER = Reader(
    locations=locations,
    find=find,
    recognises=recognises,
    directory=lambda scan, known: _directory(scan.path, _facts(scan.path)),
    read=read,
    duplicate=lambda path: path.name == API and path.with_name(UI).is_file(),
)
