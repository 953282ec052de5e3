"""Give a text one of the memory types."""

from collections.abc import Sequence

from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.remarks import is_rule
from cxp.summarize.builtin.words import Cue

_DONE = frozenset({Cue.CHANGE, Cue.CHANGED, Cue.REMEDY})
_JUSTIFIED = frozenset({Cue.REASON, Cue.ALTERNATIVE, Cue.CHOICE})


def classify(text: str) -> str:
    """The type of a memory that was written without one."""
    lines = text[:4000].splitlines()
    said = [language.sentence(s) for line in lines for s in language.split_sentences(line)]
    if not said:
        return "note"
    opening, cues = said[0].cues, _asserted(said)
    if is_rule(said[0]):
        return "convention"
    if Cue.REMEDY in opening or (opening & _DONE and Cue.FAULT in cues):
        return "fix"
    if Cue.ALTERNATIVE in opening and not cues & {Cue.FAULT, Cue.HEDGE, Cue.TRAP}:
        return "decision"
    return _by_cues(opening, cues) or ("bug" if Cue.FAULT in cues else "note")


def kind_of(candidate: Candidate) -> str:
    """The type of an insight, from its words and from what happened around it."""
    exchange, sentences = candidate.exchange, candidate.passage.sentences
    edited = candidate.turn > exchange.first_edit
    if candidate.voice == "rule" or _is_advice(sentences[0]):
        return "convention"
    if candidate.voice == "wish":
        return "decision"
    # The opening says what a passage is about; the rest only supports it.
    opening = _asserted(sentences[: 2 if sentences[0].text.endswith(":") else 1])
    cues = _asserted(sentences) | (candidate.cues - candidate.passage.cues)
    if Cue.PROPOSAL in cues and Cue.APPROVAL in exchange.reaction.cues and Cue.FAULT not in opening:
        return "decision"
    if edited and opening & _DONE and Cue.DIAGNOSIS not in opening:
        if exchange.troubled or candidate.cues & {Cue.FAULT, Cue.REMEDY}:
            return "fix"
        return "decision" if cues & _JUSTIFIED else "architecture"
    if candidate.place == 0 and Cue.TRAP not in opening and _explains_a_fault(candidate):
        return "bug"
    if Cue.CHANGE in opening and Cue.FAULT not in cues and cues & _JUSTIFIED:
        return "decision"
    in_review = Cue.REVIEW in exchange.asked and Cue.LIMIT in cues and Cue.ALL_CLEAR not in cues
    return _by_cues(opening, cues) or ("risk" if in_review else "learning")


def _is_advice(sentence: Sentence) -> bool:
    return sentence.text.startswith(("Always ", "Never ")) and ":" not in sentence.text


def _explains_a_fault(candidate: Candidate) -> bool:
    mended = candidate.exchange.troubled and candidate.exchange.files
    return Cue.DIAGNOSIS in candidate.cues or bool(
        mended and candidate.cues & {Cue.REASON, Cue.LIMIT}
    )


def _asserted(sentences: Sequence[Sentence]) -> frozenset[Cue]:
    """The cues, less failures that are denied or only supposed, as in "if it fails, retry"."""
    unreal = {Cue.CONDITION, Cue.ALL_CLEAR}
    return frozenset().union(
        *(s.cues - {Cue.FAULT} if s.cues & unreal else s.cues for s in sentences)
    )


def _by_cues(opening: frozenset[Cue], cues: frozenset[Cue]) -> str | None:
    """The first type whose test holds."""
    tests = (
        ("decision", Cue.CHOICE in opening and not opening & {Cue.HEDGE, Cue.DIAGNOSIS}),
        ("tech_debt", {Cue.ABSENCE, Cue.TESTING} <= opening),
        ("bug", Cue.DIAGNOSIS in opening or {Cue.DIAGNOSIS, Cue.FAULT} <= cues),
        ("fix", Cue.REMEDY in opening),
        ("decision", Cue.CHOICE in cues and not opening & {Cue.HEDGE, Cue.FAULT}),
        ("tech_debt", Cue.DEBT in opening),
        ("risk", Cue.RISK in cues),
        ("gotcha", Cue.TRAP in opening),
        ("bug", Cue.FAULT in opening or bool(cues & {Cue.REMEDY, Cue.DIAGNOSIS})),
        ("bug", {Cue.FAULT, Cue.REASON, Cue.LIMIT} <= cues),
        ("gotcha", Cue.TRAP in cues),
        ("architecture", Cue.STRUCTURE in opening),
        ("gotcha", Cue.LIMIT in opening and bool(cues & {Cue.REASON, Cue.FAULT})),
    )
    return next((kind for kind, holds in tests if holds), None)
