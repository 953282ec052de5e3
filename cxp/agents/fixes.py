"""Offer an earlier fix when a command fails in a way that the pool explains."""

from cxp.core import present
from cxp.core.search import search
from cxp.core.workspace import Workspace
from cxp.model import RECALL_MARK
from cxp.search.rank import is_sure
from cxp.summarize.errors import error_lines

_FIXES = 2


def earlier_fix(ws: Workspace, output: str) -> str:
    """What the pool says about a command's failure; nothing unless the match is sure."""
    if RECALL_MARK in output or not (lines := error_lines(output)):
        return ""
    results = search(ws, lines, mode="keyword")
    sure = [hit.memory for hit in results.hits if is_sure(hit, results.query)][:_FIXES]
    entries = [present.entry(memory, ws.root, 600, results.query.terms) for memory in sure]
    return "\n".join([present.HEADER, "This error has been met before:", *entries]) if sure else ""
