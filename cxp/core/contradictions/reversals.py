"""Between sessions the later conclusion leads: "Redis was dropped" closes an earlier "use Redis".

Only plain English statements about a named thing count, and no model is asked.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from cxp.core.workspace import Workspace
from cxp.model import Memory
from cxp.pool.page import Page, begins
from cxp.search.analysis import terms
from cxp.search.table import Filter

_STANDING = ("decision", "convention", "architecture", "pattern", "external_integration")
# "Redis was dropped because it lost writes" is often filed as one of these. They are never closed.
_TYPES = (*_STANDING, "learning", "note", "bug", "fix", "gotcha")

_NAME = r"(?:the )?(?P<name>`[^`]{2,40}`|(?-i:[A-Z][\w+#]*(?:[.-]\w+)*(?: [A-Z][\w+#]*){0,2}))"
_OPENING = r"(?:decision: )?(?:(?:so|we|i|have|has|had|will|now|finally|decided to|agreed to) )*"
_ENDS = r"(?=$|[,;:)]| [(—–-]| (?:for|as|in|from|with|by|to|because|since|instead|rather"
_ENDS += r"|over|so|entirely|completely|altogether|after|and (?:moved|switched|now))\b)"
_GONE = r"(?:dropped|removed|abandoned|retired|replaced|ditched)"
_ADOPTIONS = (
    rf"{_OPENING}(?:always )?(?:use|chose|adopt(?:ed)?|picked|(?:go|went) with"
    rf"|(?:switch(?:ed)?|migrated?|moved?)(?: from \S+)? to|(?:are )?using) {_NAME}{_ENDS}",
    rf"{_NAME} (?:is used|was chosen|was adopted){_ENDS}",
    rf"(?:[\w-]+ ){{1,4}}?(?:uses?|(?:is|are) (?:stored|kept|cached) in) {_NAME}{_ENDS}",
)
_REVERSALS = (
    rf"{_OPENING}(?:{_GONE}|drop|(?:stop(?:ped)? using|no longer use|moved? away from"
    rf"|(?:switched|migrated|moved) (?:away )?(?:from|off))) {_NAME}{_ENDS}",
    rf"{_NAME} (?:(?:was|is|has been) (?:now )?{_GONE}|is no longer used){_ENDS}",
)
_CUES = re.compile(
    r"us(?:e|ing)|chose|adopt|picked| with |switch|migrat|move|drop|abandon|retired|replaced"
    r"|ditched|stored|kept|cached",
    re.IGNORECASE,
)
_UNSURE = re.compile(
    r"\?|\b(?:if|unless|when|until|would|could|might|may|maybe|should|temporar\w+|accident\w*"
    r"|mistake\w*|but|except|only|back|again|revert\w*|restored|briefly|for now)\b",
    re.IGNORECASE,
)
_PRONOUNS = frozenset({"it", "this", "that", "they", "these", "those", "i", "we", "one", "all"})
# What follows one of these is a reason or a successor, and no longer says where it was dropped.
_AFTER_SCOPE = re.compile(r"[;:(—–]| - |\b(?:because|since|so|after|and (?:moved|switched|now))\b")
_SUCCESSOR = re.compile(r"\b(?:in favou?r of|with|by|to) (?:(?!(?:for|in|from|as|on) )\S+ ?)+")
_EVERYWHERE = frozenset(terms("entirely completely altogether project stack codebase good"))


class _Claim(Struct, frozen=True):
    memory: Memory
    name: str
    reverses: bool
    scope: frozenset[str]  # where it was dropped; of an adoption, every term


class Reversals:
    """Links the new pages of one sync to each other and to the project's earlier sessions."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws

    def link(self, page: Page) -> Page:
        """`page` with its links. Published files stay as they are, so it holds both directions."""
        memories = tuple(map(self._linked, page.memories))
        for claim in (claim for memory in memories for claim in _claims(memory)):
            # What still waits for review must close nothing.
            if not (claim.reverses and self._ws.settings.review):
                self._known.setdefault((claim.name, claim.reverses), []).append(claim)
        return replace(page, memories=memories)

    def _linked(self, memory: Memory) -> Memory:
        older, later = list(memory.supersedes), list(memory.superseded_by)
        for own in _claims(memory):
            for other in self._known.get((own.name, not own.reverses), ()):
                if _closes(*((own, other) if own.reverses else (other, own))):
                    (older if own.reverses else later).append(other.memory.id)
        return replace(
            memory,
            supersedes=tuple(dict.fromkeys(older)),
            superseded_by=tuple(dict.fromkeys(later)),
        )

    @cached_property
    def _known(self) -> dict[tuple[str, bool], list[_Claim]]:
        """Superseded ones too, so that a page which is drafted again keeps its links."""
        wanted = Filter(types=_TYPES, origin="session", superseded=True)
        found: dict[tuple[str, bool], list[_Claim]] = {}
        for memory in self._ws.index.select(self._ws.pools(scope="project"), wanted):
            for claim in _claims(memory):
                found.setdefault((claim.name, claim.reverses), []).append(claim)
        return found


def _closes(reversal: _Claim, adoption: _Claim) -> bool:
    then, now = begins(adoption.memory), begins(reversal.memory)
    apart = reversal.memory.session != adoption.memory.session
    return bool(then and now and then < now) and apart and reversal.scope <= adoption.scope


def _claims(memory: Memory) -> Iterator[_Claim]:
    """What its first sentence says. A later one is a detail, and the insight is more than that."""
    if memory.type not in _TYPES:
        return
    first = re.split(r"(?<=[.!?])\s|\n", memory.content[:400].replace("**", ""), maxsplit=1)[0]
    if not _CUES.search(first) or _UNSURE.search(re.split(r"\bbecause\b", first)[0]):
        return
    sentence = re.sub(r"(?i)\b(we|i)['’](?:ve|ll|re)\b", r"\1", first).rstrip(".!")
    if (found := _statement(_REVERSALS, sentence)) and not _is_an_edit(memory, found):
        where = _SUCCESSOR.sub("", _AFTER_SCOPE.split(sentence[found.end() :])[0])
        yield _Claim(memory, _name(found), True, frozenset(terms(where)) - _EVERYWHERE)
    found = _statement(_ADOPTIONS, sentence) if memory.type in _STANDING else None
    if found and not re.search(r"(?i)\b(?:not|never|no|nothing|nobody)\b", found[0]):
        yield _Claim(memory, _name(found), False, frozenset(terms(sentence)))


def _statement(patterns: Sequence[str], sentence: str) -> re.Match[str] | None:
    matches = (re.match(pattern, sentence, re.IGNORECASE) for pattern in patterns)
    return next((found for found in matches if found and _name(found) not in _PRONOUNS), None)


def _name(found: re.Match[str]) -> str:
    return found["name"].strip("`").lower()


def _is_an_edit(memory: Memory, found: re.Match[str]) -> bool:
    """In the account of a fix, "removed `retry`" is about one place in the code."""
    local = "`" in found[0] or re.search("(?i)removed|replaced", found[0])
    return memory.type not in _STANDING and bool(local)
