"""OpenCode: a SQLite database, an older tree of JSON files, or the output of `opencode export`."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from cxp.model import Problem, Session
from cxp.sources.common.contract import Found, Reader, Sample, Scan
from cxp.sources.common.files import listing, once, setting_path, transcripts
from cxp.sources.common.values import string
from cxp.sources.opencode import stores
from cxp.sources.opencode.session import session_of


def _root() -> Path:
    """The same on macOS and Windows."""
    return setting_path("XDG_DATA_HOME", Path.home() / ".local/share") / "opencode"


def _chosen() -> list[Path]:
    chosen = os.environ.get("OPENCODE_DB")
    return [_root() / Path(chosen).expanduser()] if chosen else []


def locations() -> list[Path]:
    return [_root(), *_chosen()]


def find(roots: Sequence[Path]) -> Found:
    databases = dict.fromkeys([*_chosen(), _root() / "opencode.db", *_root().glob("opencode-*.db")])
    files = transcripts("opencode", listing(_root() / "storage/session", (".json",), depth=1))
    tree = (file if isinstance(file, Problem) else stores.stamp(file) for file in files)
    return once(chain(*(stores.split(path, subagents=False) for path in databases), tree))


def recognises(sample: Sample) -> bool:
    return (
        sample.tables >= {"session", "message", "part"}
        or sample.has("info", "messages")
        or sample.has("id", "projectID", "directory")
    )


def read(scan: Scan) -> Iterator[Session]:
    yield session_of(scan, *stores.load(scan))


READER = Reader(
    locations=locations,
    find=find,
    recognises=recognises,
    directory=lambda scan, known: string(stores.info(scan), "directory"),
    read=read,
    split=stores.split,
    stamp=stores.stamp,
)
