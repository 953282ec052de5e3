"""Work that a long-lived process does without making its callers wait."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from cxp.core import vectors
from cxp.core.workspace import Workspace
from cxp.model import CxpError

if TYPE_CHECKING:
    from cxp.core.sync import Report

log = logging.getLogger("cxp")

_EMBED_PAUSE = 2  # seconds between looks for memories without a vector
_lock = threading.Lock()
_syncs: dict[Path, "Syncing"] = {}
_embedding: dict[Path, threading.Thread] = {}


class Syncing:
    """A sync that goes on after its caller has stopped waiting."""

    def __init__(self, ws: Workspace) -> None:
        self.report: Report | None = None
        self.failure: str | None = None
        self.left: int | None = None  # transcripts; None until they are counted
        self.thread = _start(lambda: self._run(ws))

    def _run(self, ws: Workspace) -> None:
        from cxp.core.sync import Request, sync

        try:
            self.report = sync(ws, Request(unattended=True, embed=False), self._listen)
        except (CxpError, OSError) as error:
            self.failure = str(error)

    def _listen(self, stage: str, done: int, total: int) -> None:
        self.left = total - done


def sync(ws: Workspace, patience: float) -> Syncing:
    """Start a sync of the project, or join the one under way, and wait for a while."""
    with _lock:
        running = _syncs.get(ws.project.root)
        if not running or not running.thread.is_alive():
            running = _syncs[ws.project.root] = Syncing(ws)
    running.thread.join(patience)
    return running


def embed(ws: Workspace) -> None:
    """Soon fetch the model, if need be, and embed what is new. Calls in between count as one."""

    def work() -> None:
        time.sleep(_EMBED_PAUSE)
        if note := vectors.embed_missing(ws, ws.pools(everywhere=True), log.warning):
            log.debug(note)

    with _lock:
        running = _embedding.get(ws.folder)
        if not running or not running.is_alive():
            _embedding[ws.folder] = _start(work)


def _start(work: Callable[[], None]) -> threading.Thread:
    def guarded() -> None:
        try:
            work()
        except (CxpError, OSError) as error:
            log.warning("background work failed: %s", error)

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread
