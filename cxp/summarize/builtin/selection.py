"""Choose the passages to keep: the best of each stretch of the session, and each point once."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from cxp.model import Memory, Turn
from cxp.summarize.builtin import history, language, signals
from cxp.summarize.builtin.candidates import Candidate, candidates
from cxp.summarize.builtin.overlap import Texts
from cxp.summarize.builtin.passages import LONGEST
from cxp.summarize.builtin.titles import best_title
from cxp.summarize.builtin.words import Cue

# Each stretch of this many passages has an allowance of its own. Most sessions are one stretch.
_STRETCH = 150
_CHARACTERS = 6000
_INSIGHTS = 14
_SAME = 0.55  # a passage with this share of its terms in a kept one adds nothing


class Choice(Struct, frozen=True):
    candidate: Candidate
    score: float
    title: str
    content: str


def select(turns: Sequence[Turn], start: int, earlier: Sequence[Memory]) -> list[Choice]:
    """The passages of turns[start:] that are worth keeping, best first."""
    kept = Texts()
    for memory in earlier:
        kept.add(language.terms(memory.content))
    found = list(history.without_echoes(list(candidates(turns, start)), turns))
    restated, gone = history.restatements(found), history.withdrawn(found)
    scored = [(c, signals.worth(c, restated[at])) for at, c in enumerate(found) if at not in gone]
    chosen: list[Choice] = []
    count = max(round(len(scored) / _STRETCH), 1)
    for n in reversed(range(count)):  # the latest first, so that the last word is the one kept
        stretch = scored[len(scored) * n // count : len(scored) * (n + 1) // count]
        best = list(_best([_titled(*pair) for pair in stretch if pair[1] >= signals.FLOOR], kept))
        chosen += _with_context(best, stretch, kept)
    return sorted(chosen, key=_rank)


def _titled(candidate: Candidate, score: float) -> Choice:
    merit, title = best_title([sentence.text for sentence in candidate.passage.sentences])
    return Choice(candidate, score + signals.clarity(merit), title, candidate.passage.text)


def _rank(choice: Choice) -> tuple[float, int, int]:
    return -round(choice.score, 3), -choice.candidate.turn, choice.candidate.place


def _best(stretch: list[Choice], kept: Texts) -> Iterator[Choice]:
    characters, insights = _CHARACTERS, _INSIGHTS
    for choice in sorted(stretch, key=_rank):
        if choice.score < signals.FLOOR or not insights:
            return
        size, terms = len(choice.candidate.passage.text), choice.candidate.terms
        if size <= characters and kept.covers(terms) < _SAME:
            kept.add(terms)
            characters -= size
            insights -= 1
            yield choice


def _with_context(
    best: list[Choice], stretch: list[tuple[Candidate, float]], kept: Texts
) -> Iterator[Choice]:
    """Give each choice the passages beside it that are too slight to be insights of their own."""
    spare = {(c.turn, c.place): c for c, score in stretch if score >= signals.CONTEXT_FLOOR}
    room = _CHARACTERS - sum(len(choice.content) for choice in best)
    for choice in best:
        core, content = choice.candidate, choice.content
        for step in (1, -1):
            place = core.place + step
            while (other := spare.get((core.turn, place))) and _supports(other, core, kept):
                added = len(other.passage.text) + 2
                if added > min(room, LONGEST - len(content)) or (
                    step < 0 and other.passage.dangles
                ):
                    break
                kept.add(other.terms)
                content = "\n\n".join([content, other.passage.text][::step])
                room, place = room - added, place + step
        yield replace(choice, content=content)


def _supports(other: Candidate, core: Candidate, kept: Texts) -> bool:
    if other.passage.heading != core.passage.heading or other.passage.text.startswith("- "):
        return False
    related = language.specific(other.terms & core.terms) > 0
    told = not other.passage.sentences[0].cues & {Cue.CHANGE, Cue.ALL_CLEAR, Cue.PROPOSAL}
    return related and told and core.voice != "rule" and kept.covers(other.terms) < _SAME
