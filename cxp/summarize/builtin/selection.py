"""Choose the passages to keep: the best of each stretch of the session, and each point once."""

from collections.abc import Iterator, Sequence

from cxp.model import Memory, Turn
from cxp.summarize.builtin import history, language, signals
from cxp.summarize.builtin.candidates import Candidate, candidates
from cxp.summarize.builtin.overlap import Texts

Scored = tuple[float, Candidate]

# Each stretch of this many passages has an allowance of its own. Most sessions are one stretch.
_STRETCH = 150
_CHARACTERS = 5600
_INSIGHTS = 14
_SAME = 0.55  # a passage with this share of its terms in a kept one adds nothing


def select(turns: Sequence[Turn], start: int, earlier: Sequence[Memory]) -> list[Scored]:
    """The passages of turns[start:] that are worth keeping, best first."""
    kept = Texts()
    for memory in earlier:
        kept.add(language.terms(memory.content))
    chosen = [pair for part in _stretches(_scored(turns, start)) for pair in _best(part, kept)]
    return sorted(chosen, key=_rank)


def _scored(turns: Sequence[Turn], start: int) -> list[Scored]:
    found = list(history.without_echoes(list(candidates(turns, start)), turns))
    restated, gone = history.restatements(found), history.withdrawn(found)
    return [(signals.worth(c, restated[at]), c) for at, c in enumerate(found) if at not in gone]


def _stretches(scored: list[Scored]) -> Iterator[list[Scored]]:
    """Equal parts, the latest first, so that the last word on a topic is the one kept."""
    count = max(round(len(scored) / _STRETCH), 1)
    for n in reversed(range(count)):
        yield scored[len(scored) * n // count : len(scored) * (n + 1) // count]


def _rank(pair: Scored) -> tuple[float, int, int]:
    score, candidate = pair
    return -round(score, 3), -candidate.turn, candidate.place


def _best(stretch: list[Scored], kept: Texts) -> Iterator[Scored]:
    characters, insights = _CHARACTERS, _INSIGHTS
    for score, candidate in sorted(stretch, key=_rank):
        if score < signals.FLOOR or not insights:
            return
        if len(candidate.passage.text) <= characters and kept.covers(candidate.terms) < _SAME:
            kept.add(candidate.terms)
            characters -= len(candidate.passage.text)
            insights -= 1
            yield score, candidate
