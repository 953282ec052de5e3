"""Split a session into exchanges: what the user said, and all that came of it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from cxp.model import Turn
from cxp.summarize.builtin import language
from cxp.summarize.builtin.words import Cue
from cxp.summarize.errors import named_errors

# A reaction is in the first words of a message; the rest is often a paste.
_REACTION = 300
_OPENING = 140
_SECOND_THOUGHTS = frozenset({Cue.RETRACTION, Cue.REVISION})
_TROUBLE = frozenset({Cue.FAULT, Cue.REMEDY, Cue.COMPLAINT, Cue.DIAGNOSIS})
_FEW_TERMS = 6
_MOST_ERRORS = 8
_OWN_WORDS = frozenset({"i", "we", "my", "this", "got", "please"})
_PASTE = 20_000
_HEADING = re.compile(r"# .+")


Seen = tuple[int, str]  # an error message, after the position of its turn


class Exchange(Struct, frozen=True):
    """Positions count from 0 in the session's turns."""

    first: int
    end: int  # one past the last turn
    request: str
    asked: frozenset[Cue]  # the cues of the request
    terms: frozenset[str]  # of the request
    reaction: language.Sentence  # the next request
    refuted: bool  # the next request says that it did not help
    answer: int | None  # the assistant's last message
    files: tuple[str, ...]  # edited
    first_edit: int  # `end` if there was none
    troubled: bool  # it is about something that did not work
    errors: tuple[Seen, ...]  # that it set out to mend: pasted, or from a command before any edit
    failures: tuple[Seen, ...]  # of any command
    worked: bool  # something was run, edited or delegated
    doubts: tuple[tuple[int, language.Sentence], ...]  # "I was wrong", "the real cause is"


def exchanges(turns: Sequence[Turn], start: int) -> list[Exchange]:
    """The exchanges that hold any of turns[start:]."""
    starts = [at for at, turn in enumerate(turns) if at == 0 or turn.role == "user"]
    found: list[Exchange] = []
    for first, end in pairwise([*starts, len(turns)]):
        if end > start:
            exchange = _exchange(turns, first, end)
            found.append(_carried_on(exchange, found[-1]) if found else exchange)
    return found


def _carried_on(exchange: Exchange, before: Exchange) -> Exchange:
    """After "Yes, do that" or "Still the same", the matter in hand is the one from before."""
    if not (before.refuted or (not before.files and len(exchange.terms) <= _FEW_TERMS)):
        return exchange
    return replace(
        exchange,
        asked=exchange.asked | (before.asked & {Cue.REVIEW}),
        troubled=exchange.troubled or before.troubled,
        errors=exchange.errors or before.errors,
    )


def _exchange(turns: Sequence[Turn], first: int, end: int) -> Exchange:
    own = turns[first:end]
    request = own[0].text if own[0].role == "user" else ""
    asked = language.sentence(request[:_REACTION])
    reaction = language.sentence(turns[end].text[:_REACTION] if end < len(turns) else "")
    spoken = [at for at in range(first, end) if turns[at].role == "assistant"]
    # A short sign-off, or a note that a commit was made, may follow the real answer.
    answers = [at for at in spoken[-2:] if language.width(turns[at].text) >= 80] or spoken
    edited = (
        path for turn in own if turn.kind == "edit" and not turn.failed for path in turn.files
    )
    first_edit = next((at for at in range(first, end) if turns[at].kind == "edit"), end)
    failures = _failures(turns, first, end)
    pasted = [] if own[0].kind == "plan" else [(first, line) for line in _pasted(request)]
    errors = pasted or [seen for seen in failures if seen[0] < first_edit < end][-1:]
    return Exchange(
        first=first,
        end=end,
        request=request,
        asked=asked.cues,
        terms=asked.terms,
        reaction=reaction,
        refuted=Cue.COMPLAINT in reaction.cues,
        answer=answers[-1] if answers else None,
        files=tuple(dict.fromkeys(edited)),
        first_edit=first_edit,
        troubled=bool(errors) or _tells_of_trouble(own[0], asked),
        errors=tuple(errors),
        failures=tuple(failures[-_MOST_ERRORS:]),
        worked=any(turn.kind in ("run", "edit", "report") for turn in own),
        doubts=tuple((at, doubt) for at in spoken for doubt in _doubts(turns[at].text)),
    )


def _tells_of_trouble(request: Turn, asked: language.Sentence) -> bool:
    if request.kind == "plan" and (heading := _HEADING.search(request.text, 0, _REACTION)):
        asked = language.sentence(heading[0])  # the rest of a plan mentions fixes in passing
    supposed = Cue.CONDITION in asked.cues and len(request.text) < _OPENING  # "fail if it is not"
    cues = asked.cues - {Cue.FAULT} if supposed else asked.cues
    return bool(cues & _TROUBLE or asked.terms & {"error", "fix"})


def _pasted(request: str) -> list[str]:
    """The error messages that are not part of the user's own sentences."""
    lines = named_errors(request[:_PASTE])
    pasted = [x for x in lines if _OWN_WORDS.isdisjoint(language.tokens(x.partition(":")[0]))]
    return pasted[:_MOST_ERRORS]


def _failures(turns: Sequence[Turn], first: int, end: int) -> list[Seen]:
    failed = (at for at in range(first, end) if turns[at].kind == "run" and turns[at].failed)
    return [(at, line) for at in failed for line in named_errors(turns[at].text)[:2]]


def _doubts(message: str) -> list[language.Sentence]:
    """Second thoughts open a message. They are taken from the raw text, as cleaning cuts them."""
    if not language.cues(message[:_OPENING]) & _SECOND_THOUGHTS:
        return []
    said = map(language.sentence, language.split_sentences(message[:_REACTION]))
    return [sentence for sentence in said if sentence.cues & _SECOND_THOUGHTS][:1]
