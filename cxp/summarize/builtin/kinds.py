"""Give a text one of the memory types."""

from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.words import Cue


def classify(text: str) -> str:
    """The type of a memory that was written without one."""
    sentences = [s for line in text[:4000].splitlines() for s in language.split_sentences(line)]
    found = [language.cues(sentence) for sentence in sentences]
    if found and Cue.RULE in found[0]:
        return "convention"
    return _by_cues(frozenset().union(*found)) or "note"


def kind_of(candidate: Candidate) -> str:
    """The type of an insight, from its words and from what happened around it."""
    cues, exchange = candidate.cues, candidate.exchange
    if candidate.voice == "rule" or Cue.RULE in candidate.passage.sentences[0].cues:
        return "convention"
    if candidate.voice == "wish":
        return "decision"
    if (exchange.pasted or exchange.repaired) and Cue.REASON in cues:
        cues |= {Cue.FAULT}
    if Cue.PROPOSAL in cues and Cue.APPROVAL in exchange.reaction and Cue.FAULT not in cues:
        return "decision"
    if not exchange.files and candidate.voice != "brief":
        cues -= {Cue.CHANGED, Cue.ALTERNATIVE}  # nothing was changed, so nothing was chosen
    return _by_cues(cues) or "learning"


def _by_cues(cues: frozenset[Cue]) -> str | None:
    faulty = Cue.FAULT in cues
    explained = bool(cues & {Cue.REASON, Cue.CONTRAST, Cue.LIMIT})
    sure = Cue.HEDGE not in cues
    tests = (
        ("bug", Cue.DIAGNOSIS in cues),
        ("decision", Cue.CHOICE in cues and sure),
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
