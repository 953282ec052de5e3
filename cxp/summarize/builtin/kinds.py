"""Give a text one of the memory types."""

from collections.abc import Sequence

from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.words import Cue

_DONE = frozenset({Cue.CHANGE, Cue.CHANGED, Cue.REMEDY})


def classify(text: str) -> str:
    """The type of a memory that was written without one."""
    sentences = [s for line in text[:4000].splitlines() for s in language.split_sentences(line)]
    found = [language.cues(sentence) for sentence in sentences]
    if found and Cue.RULE in found[0]:
        return "convention"
    return _by_cues(frozenset().union(*found)) or "note"


def kind_of(candidate: Candidate) -> str:
    """The type of an insight, from its words and from what happened around it."""
    exchange, sentences = candidate.exchange, candidate.passage.sentences
    edited = candidate.turn > exchange.first_edit
    if candidate.voice == "rule" or (_is_advice(sentences[0]) and not edited):
        return "convention"
    if candidate.voice == "wish":
        return "decision"
    cues = _asserted(sentences) | (candidate.cues - candidate.passage.cues)
    troubled = bool(exchange.pasted or exchange.repaired or Cue.FAULT in exchange.asked)
    if Cue.PROPOSAL in cues and Cue.APPROVAL in exchange.reaction and Cue.DIAGNOSIS not in cues:
        return "decision"
    if edited and sentences[0].cues & _DONE and Cue.DIAGNOSIS not in sentences[0].cues:
        if troubled or cues & {Cue.FAULT, Cue.REMEDY}:
            return "fix"
        return "decision" if cues & {Cue.REASON, Cue.ALTERNATIVE, Cue.CHOICE} else "architecture"
    if not edited and candidate.voice != "brief":
        cues -= {Cue.CHANGED, Cue.ALTERNATIVE}  # nothing was changed, so nothing was chosen
    if exchange.pasted or exchange.repaired:
        cues |= {Cue.FAULT} if candidate.place == 0 and Cue.REASON in cues else set()
    return _by_cues(cues) or "learning"


def _is_advice(sentence: Sentence) -> bool:
    return Cue.RULE in sentence.cues and sentence.text.startswith(("Always ", "Never "))


def _asserted(sentences: Sequence[Sentence]) -> frozenset[Cue]:
    """The cues, less failures that are only supposed, as in "if it fails, it is retried"."""
    return frozenset().union(
        *(s.cues - {Cue.FAULT} if Cue.CONDITION in s.cues else s.cues for s in sentences)
    )


def _by_cues(cues: frozenset[Cue]) -> str | None:
    faulty = Cue.FAULT in cues
    explained = bool(cues & {Cue.REASON, Cue.CONTRAST, Cue.LIMIT})
    sure = Cue.HEDGE not in cues
    tests = (
        ("bug", Cue.DIAGNOSIS in cues),
        ("decision", Cue.CHOICE in cues and sure),
        ("bug", faulty and Cue.REMEDY in cues and Cue.REASON in cues),
        ("fix", Cue.REMEDY in cues or (faulty and Cue.CHANGED in cues)),
        ("risk", Cue.RISK in cues),
        ("tech_debt", Cue.DEBT in cues),
        ("bug", faulty and explained and Cue.TRAP not in cues),
        ("gotcha", Cue.TRAP in cues),
        ("decision", Cue.ALTERNATIVE in cues and sure),
        ("architecture", Cue.STRUCTURE in cues or Cue.CHANGED in cues),
        ("gotcha", {Cue.LIMIT, Cue.REASON} <= cues),
        ("bug", faulty),
    )
    return next((kind for kind, holds in tests if holds), None)
