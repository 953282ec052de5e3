"""Split a session into exchanges: what the user said, and all that came of it."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from cxp.model import Turn
from cxp.summarize.builtin import language
from cxp.summarize.builtin.words import Cue
from cxp.summarize.errors import named_error

# A reaction is in the first words of a message; the rest is often a paste.
_REACTION = 300
_OPENING = 140
_SECOND_THOUGHTS = frozenset({Cue.RETRACTION, Cue.REVISION})
_PASTE = 20_000


class Exchange(Struct, frozen=True):
    """Positions count from 0 in the session's turns."""

    first: int
    end: int  # one past the last turn
    request: str
    asked: frozenset[Cue]  # the cues of the request
    terms: frozenset[str]  # of the request
    corrects: bool  # the request refuses something, or says how it should be instead
    reaction: language.Sentence  # the next request
    refuted: bool  # the next request says that it did not help
    answer: int | None  # the assistant's last message
    files: tuple[str, ...]  # edited
    first_edit: int  # `end` if there was none
    pasted: str | None  # an error message in the request
    repaired: tuple[int, str] | None  # a command that failed, and passed after an edit
    worked: bool  # something was run, edited or delegated
    doubts: tuple[tuple[int, language.Sentence], ...]  # "I was wrong", "the real cause is"

    @property
    def troubled(self) -> bool:
        """Whether it began with something that did not work."""
        return bool(
            self.pasted or self.repaired or Cue.FAULT in self.asked or "error" in self.terms
        )


def exchanges(turns: Sequence[Turn], start: int) -> list[Exchange]:
    """The exchanges that hold any of turns[start:]."""
    starts = [at for at, turn in enumerate(turns) if at == 0 or turn.role == "user"]
    spans = pairwise([*starts, len(turns)])
    return [_exchange(turns, first, end) for first, end in spans if end > start]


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
    return Exchange(
        first=first,
        end=end,
        request=request,
        asked=asked.cues,
        terms=asked.terms,
        corrects=own[0].kind == "refusal" or bool(asked.cues & {Cue.WISH, Cue.OBJECTION}),
        reaction=reaction,
        refuted=Cue.COMPLAINT in reaction.cues,
        answer=answers[-1] if answers else None,
        files=tuple(dict.fromkeys(edited)),
        first_edit=next((at for at in range(first, end) if turns[at].kind == "edit"), end),
        pasted=_pasted(request) if own[0].kind != "plan" else None,
        repaired=_repaired(turns, first, end),
        worked=any(turn.kind in ("run", "edit", "report") for turn in own),
        doubts=tuple((at, doubt) for at in spoken for doubt in _doubts(turns[at].text)),
    )


def _pasted(request: str) -> str | None:
    """The first error message that is not part of the user's own sentences."""
    errors = (named_error(line) for line in request[:_PASTE].splitlines())
    own = {"i", "we", "my", "this", "got", "please"}
    return next((e for e in errors if e and own.isdisjoint(language.tokens(e.split(":")[0]))), None)


def _repaired(turns: Sequence[Turn], first: int, end: int) -> tuple[int, str] | None:
    """The failure that the work set out to mend. Later ones are the agent's own slips."""
    failure, edited = None, False
    for at in range(first, end):
        turn = turns[at]
        if turn.kind == "edit":
            edited = True
        elif turn.kind == "run" and turn.failed and not edited:
            error = named_error(turn.text)
            failure = (at, error) if error else failure
        elif turn.kind == "run" and not turn.failed and edited:
            return failure
    return None


def _doubts(message: str) -> list[language.Sentence]:
    """Second thoughts open a message. They are taken from the raw text, as cleaning cuts them."""
    if not language.cues(message[:_OPENING]) & _SECOND_THOUGHTS:
        return []
    said = map(language.sentence, language.split_sentences(message[:_REACTION]))
    return [sentence for sentence in said if sentence.cues & _SECOND_THOUGHTS][:1]
