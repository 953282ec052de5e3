"""The part of a long text that answers a query."""

import re
from collections.abc import Collection

from cxp.search.analysis import terms

# A sentence, a line, or as many whole words of one as make 200 characters.
_PIECE = re.compile(
    r"\S[^\n]{0,200}?(?:(?<!\d)[.!?](?=\s)|[。！？]|$)|\S[^\n]{0,200}(?=\s)|\S{1,200}", re.MULTILINE
)
_READ = 50_000


def excerpt(text: str, wanted: Collection[str], limit: int) -> str:
    """At most about `limit` characters: the first run of sentences with the most wanted terms."""
    if len(text) <= limit:
        return text
    sought = set(wanted)
    pieces = list(_PIECE.finditer(text, 0, _READ))
    found = [sought.intersection(terms(piece[0])) for piece in pieces]
    best, last = (-1, 0, limit), 0
    for first, piece in enumerate(pieces):
        last = max(last, first)
        while last + 1 < len(pieces) and pieces[last + 1].end() - piece.start() <= limit:
            last += 1
        # What follows a match explains it, so a run starts on one, unless it reaches the end.
        if not first or found[first] or last + 1 == len(pieces):
            count = len(set().union(*found[first : last + 1]))
            best = max(best, (count, piece.start(), pieces[last].end()), key=lambda run: run[0])
    _, start, end = best
    if end - start > limit or end - start < limit * 0.75:
        end = _word_end(text, start, start + limit)
    return f"{'… ' * (start > 0)}{text[start:end].strip()}{' …' * bool(text[end:].strip())}"


def fair_limit(lengths: Collection[int], room: int) -> int:
    """The largest limit with which texts of these lengths fit: short ones leave room for long."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return share
        room -= length
    return max(lengths, default=0)


def _word_end(text: str, start: int, end: int) -> int:
    space = text.rfind(" ", max(start + 1, end - 30), end + 1)
    return space if end < len(text) and space > 0 else end
