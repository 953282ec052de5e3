"""Aider: one Markdown file in the project, with many sessions.

Nothing in it is escaped. Aider ends the user's lines and its own notices with two spaces, and that
is all that tells them from the assistant's headings and quotes.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from cxp.model import Session
from cxp.sources.common.contract import Found, Reader, Scan, Unreadable
from cxp.sources.common.files import transcripts
from cxp.sources.common.folders import holder
from cxp.sources.common.streams import text_lines
from cxp.sources.common.talk import Talk

HISTORY = ".aider.chat.history.md"
HEADER = r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)"
SETTING = r"""chat-history-file:\s*["']?(.+?)["']?\s*(?: #.*)?$"""
WORDY_COMMAND = r"/(?:ask|code|architect|context)(?:\s+|$)"
OTHER_COMMAND = r"!|/[\w-]+(?:\s|$)"
FIXES = ("# Fix any errors below", "I ran this command:")
END = "  "


def _settings(folder: Path) -> list[str]:
    """Where the history was moved to, for a launch in this folder."""
    files = [place / ".aider.conf.yml" for place in (folder, Path.home())]
    lines = (line for file in files if os.path.isfile(file) for line in text_lines(file))
    moved = [match[1] for line in lines if (match := re.match(SETTING, line))]
    return list(filter(None, [os.environ.get("AIDER_CHAT_HISTORY_FILE"), *moved]))


def locations() -> list[Path]:
    """Only a history that was moved has a fixed place."""
    moved = (Path(os.path.expanduser(name)) for name in _settings(Path.home()))
    return [path for path in moved if path.is_absolute()]


def find(roots: Sequence[Path]) -> Found:
    own = [
        root / os.path.expanduser(name) for root in roots for name in (HISTORY, *_settings(root))
    ]
    return transcripts("aider", dict.fromkeys(own + locations()))


def directory(scan: Scan, known: Sequence[Path] = ()) -> str | None:
    if scan.path in locations():
        return None  # every project writes to it
    folder = scan.path.parent if scan.path.name == HISTORY else holder(str(scan.path), known)
    return str(folder) if folder else None


def read(scan: Scan) -> Iterator[Session]:
    launches: Counter[str] = Counter()
    project = directory(scan)
    for time, lines in _launches(scan.path):
        launches[time] += 1
        talk = Talk(scan)
        _conversation(talk, lines)
        if any(turn.role == "user" for turn in talk.turns):
            tie = f"-{launches[time]}" if launches[time] > 1 else ""
            yield talk.session(time.replace(" ", "T") + tie, project=project, started=_local(time))
    if not launches and any(line.strip() for line in text_lines(scan.path)):
        raise Unreadable('no line in it says "# aider chat started at"')


def _local(time: str) -> datetime | None:
    try:
        return datetime.fromisoformat(time).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        return None


def _launches(path: Path) -> Iterator[tuple[str, list[str]]]:
    time = ""
    lines: list[str] = []
    for line in text_lines(path):
        if line.startswith("# aider") and (header := re.fullmatch(HEADER, line.rstrip())):
            if time:
                yield time, lines
            time, lines = header[1], []
        else:
            lines.append(line)
    if time:
        yield time, lines


def _conversation(talk: Talk, lines: list[str]) -> None:
    # An editor or a commit hook may have stripped the spaces.
    marked = any(line.startswith(("####", "> ")) and line.endswith(END) for line in lines)
    asked = False
    for author, group in groupby(lines, key=lambda line: _author(line, marked)):
        block = list(group)
        if author == "user":
            asked = True
            _prompt(talk, "\n".join(line[5:].removesuffix(END) for line in block).strip())
        elif author == "aider":
            talk.edit(re.findall(r"(?m)^> Applied edit to (.+?)\s*$", "\n".join(block)))
        elif asked:
            reply = "\n".join(_without_notices(block) if marked else block)
            talk.assistant(talk.typed(reply, (r"thinking-content-\w+", "think")))


def _author(line: str, marked: bool) -> str:
    if marked and not line.endswith(END):
        return ""
    return {"####": "user", ">": "aider"}.get(line.partition(" ")[0], "")


def _without_notices(lines: list[str]) -> list[str]:
    """A long notice marks only its first line and its last. A reply starts with an empty line."""
    start = 0
    for index, line in enumerate(lines):
        if not lines[start]:
            break
        if line.endswith(END) and index + 1 < len(lines):
            start = index + 1
    lines = lines[start:]
    if not "\n".join(lines).rstrip("\n").endswith(END):
        return lines
    openings = [index for index, line in enumerate(lines) if line.startswith("> ")]
    return lines[: openings[-1] if openings else 0]


def _prompt(talk: Talk, text: str) -> None:
    if text.startswith(FIXES):
        talk.error(text.partition("\n")[2])
    elif command := re.match(WORDY_COMMAND, text):
        talk.user(text[command.end() :])
    elif text != "<blank>" and not re.match(OTHER_COMMAND, text):
        # The words of /ask are logged a second time, without the command.
        repeated = talk.turns and talk.turns[-1].role == "user" and talk.turns[-1].text == text
        if not repeated:
            talk.user(text)


READER = Reader(
    locations=locations,
    find=find,
    recognises=lambda sample: re.search(f"(?m)^{HEADER}", sample.text) is not None,
    directory=directory,
    read=read,
)
