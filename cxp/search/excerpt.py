"""The part of a long text that answers a query."""

import re
from collections.abc import Collection

from cxp.search.analysis import terms

_SENTENCE = re.compile(r"[^\n]{1,300}?(?:[.!?](?=\s)|[。！？]|$)|[^\n]{1,300}", re.MULTILINE)


def excerpt(text: str, wanted: Collection[str], limit: int) -> str:
    """At most about `limit` characters: the run of sentences with the most wanted terms."""
    if len(text) <= limit:
        return text
    sought = set(wanted)
    spans = [
        (m.start(), m.end(), sought.intersection(terms(m[0]))) for m in _SENTENCE.finditer(text)
    ]
    best = (-1, 0, limit)
    for first, (start, end, found) in enumerate(spans):
        if first and not found:
            continue
        for _, later, more in spans[first + 1 : first + 40]:
            if later - start > limit:
                break
            end, found = later, found | more
        if len(found) > best[0]:
            best = (len(found), start, min(end, start + limit))
    _, start, end = best
    return f"{'… ' * (start > 0)}{text[start:end].strip()}{' …' * (end < len(text))}"
