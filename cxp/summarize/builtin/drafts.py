"""An insight in the making, and which other passages belong in it."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from cxp.summarize.builtin import history, language, signals
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.overlap import Texts
from cxp.summarize.builtin.passages import LONGEST, abridged
from cxp.summarize.builtin.words import Cue

_UNSETTLED = frozenset({Cue.HEDGE, Cue.PERSONAL, Cue.PROPOSAL, Cue.OUTCOME})
_MENDS = frozenset({Cue.REMEDY, Cue.CHANGED, Cue.CHANGE})


class Draft(Struct):
    """Passages that make one point. The lead gives the title and the type."""

    lead: Candidate
    score: float
    title: str
    parts: list[Candidate]  # in reading order

    @property
    def content(self) -> str:
        return "\n\n".join(part.passage.text for part in self.parts)

    @property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*(part.terms for part in self.parts))

    def add(self, part: Candidate) -> None:
        """A sequel goes after what it follows, and the rest last."""
        after = (at + 1 for at, other in enumerate(self.parts) if _follows(part, other))
        self.parts.insert(next(after, len(self.parts)), part)


def fold(
    part: Candidate, drafts: list[Draft], kept: Texts, belongs: Callable[[Candidate, Draft], bool]
) -> bool:
    """Add a passage to the closest of the insights that it belongs to, if one has room."""
    if part.voice == "rule" or signals.is_passing(part):
        return False
    homes = [draft for draft in drafts if belongs(part, draft) and _may_join(part, draft)]
    for home in sorted(homes, key=lambda draft: -len(draft.terms & part.terms)):
        passage = abridged(part.passage, LONGEST - len(home.content) - 2)
        # What might yet lead an insight of its own is not cut to fit.
        if passage and (passage is part.passage or belongs is supports):
            home.add(replace(part, passage=passage, terms=passage.terms))
            kept.add(passage.terms)
            return True
    return False


def _may_join(part: Candidate, draft: Draft) -> bool:
    if draft.lead.voice == "rule":
        return False
    if any(_follows(part, other) for other in draft.parts):
        return True
    earlier = (part.turn, part.place) < (draft.lead.turn, draft.lead.place)
    finds = part.passage.cues & {Cue.DIAGNOSIS, Cue.REMEDY}
    if part.voice == "aside" and (not finds or part.turn > part.exchange.first_edit):
        return False
    if part.exchange.first < draft.lead.exchange.first and not history.is_problem(part):
        return False  # the lead is the later word on it
    return signals.stands_alone(part) if earlier else not part.passage.dangles


def _follows(part: Candidate, other: Candidate) -> bool:
    return (part.turn, part.place) == (other.turn, other.place + 1)


def completes(part: Candidate, draft: Draft) -> bool:
    """Whether the two make one point: a problem and its fix, or a thought and its sequel."""
    if _is_the_fix(part, draft.lead) or _is_the_fix(draft.lead, part):
        return True
    beside = any(_is_beside(part, other) for other in draft.parts)
    return beside and language.specific(part.terms & draft.terms) >= 3


def supports(part: Candidate, draft: Draft) -> bool:
    """Whether a passage that cannot lead an insight is on the subject of this one."""
    if part.cues & _UNSETTLED:
        return False
    shared = language.specific(part.terms & draft.terms)
    if any(_is_beside(part, other) for other in draft.parts):
        return shared >= 1
    near = part.exchange.first <= draft.lead.exchange.end
    on_the_subject = shared >= max(3, 0.3 * language.specific(part.terms))
    return (part.voice == "answer" and near and on_the_subject) or completes(part, draft)


def _is_beside(one: Candidate, other: Candidate) -> bool:
    near = one.turn == other.turn and abs(one.place - other.place) == 1
    return near and one.passage.heading == other.passage.heading


def _is_the_fix(fix: Candidate, problem: Candidate) -> bool:
    """Whether one passage says what was done about the trouble that an earlier one explains."""
    if (fix.turn, fix.place) < (problem.turn, problem.place):
        return False
    if fix.exchange.first > problem.exchange.end:
        return False
    done = Cue.REMEDY in fix.cues or fix.turn > fix.exchange.first_edit
    if not (done and fix.cues & _MENDS and history.is_problem(problem)) or history.is_problem(fix):
        return False
    shared = language.specific(fix.terms & problem.terms)
    return shared >= max(2 if fix.turn == problem.turn else 3, 0.2 * language.specific(fix.terms))
