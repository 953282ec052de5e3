"""Tool output, which can be huge. Only whole lines are left out, so no token is cut in half."""

import re
from typing import Any

from msgspec import Raw

from cxp.model import RECALL_MARK
from cxp.sources.common.values import text_of

LONGEST = 1 << 20
KEPT = LONGEST // 4  # at each end
GAP = "[lines left out]"
MARK = re.compile(re.escape(RECALL_MARK.encode()))
ESCAPED_NEWLINE = rb"(?<!\\)\\n"
COLOURS = r"\x1b\[[0-9;?]*[A-Za-z]"


def has_mark(output: Any) -> bool:
    if isinstance(output, Raw):
        return MARK.search(memoryview(output)) is not None
    return RECALL_MARK in text_of(output)


def output_text(output: Any) -> str:
    """A huge JSON string is shortened first: one emoji makes it four times its size decoded."""
    if isinstance(output, Raw) and len(output) > 8 * LONGEST:
        data = memoryview(output)
        if re.match(rb'"[^{]', data):  # a string, and not one that holds JSON itself
            head = re.split(ESCAPED_NEWLINE, bytes(data[1:KEPT]))[:-1]
            tail = re.split(ESCAPED_NEWLINE, bytes(data[-KEPT:-1]))[1:]
            output = Raw(b'"%s"' % rb"\n".join([*head, GAP.encode(), *tail]))
    return text_of(output)


def shortened(text: str) -> str:
    """Also without colours."""
    if len(text) > LONGEST:
        head, tail = text[:KEPT].rpartition("\n")[0], text[-KEPT:].partition("\n")[2]
        text = f"{head}\n{GAP}\n{tail}"
    return re.sub(COLOURS, "", text)
