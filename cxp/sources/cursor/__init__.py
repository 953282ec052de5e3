"""Cursor's agent transcripts."""

from pathlib import Path

from cxp.sources.common.contract import Reader
from cxp.sources.common.files import once
from cxp.sources.cursor import transcript

READER = Reader(
    locations=lambda: [Path.home() / ".cursor/projects"],
    find=lambda roots: once(transcript.find(Path.home() / ".cursor/projects")),
    recognises=transcript.recognises,
    directory=transcript.directory,
    read=transcript.read,
)
