"""Choose the passages to keep: the best of each stretch of the session, and each point once."""

import heapq
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from cxp.model import Memory, Turn
from cxp.summarize.builtin import history, language, signals
from cxp.summarize.builtin.candidates import Candidate, candidates
from cxp.summarize.builtin.exchanges import exchanges
from cxp.summarize.builtin.overlap import Texts
from cxp.summarize.builtin.passages import LONGEST
from cxp.summarize.builtin.titles import best_title
from cxp.summarize.builtin.words import Cue

# Each stretch of this many passages has an allowance of its own. Most sessions are one stretch.
_STRETCH = 150
_CHARACTERS = 6500
_INSIGHTS = 16
_SAME = 0.65  # a passage with this share of its terms in a kept one adds nothing
_FAMILIAR = 4.0  # below that, what it loses in rank for each share
_LEADING = 4  # the first insights are read most, so they get no context unless they are short
_SHORT = 200

_ASIDES = frozenset({Cue.CHANGE, Cue.ALL_CLEAR, Cue.PROPOSAL, Cue.PRAISE, Cue.BACKWARD})

Scored = tuple[Candidate, float]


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
    spans = exchanges(turns, start)
    found = list(history.without_echoes(list(candidates(turns, spans, start)), turns))
    restated, gone = history.restatements(found), history.withdrawn(found, spans)
    scored = [(c, signals.worth(c, restated[at])) for at, c in enumerate(found) if at not in gone]
    chosen: list[Choice] = []
    count = max(round(len(scored) / _STRETCH), 1)
    for n in reversed(range(count)):  # the latest first, so that the last word is the one kept
        stretch = scored[len(scored) * n // count : len(scored) * (n + 1) // count]
        chosen += _with_context(list(_best(stretch, kept)), stretch, kept)
    return sorted(chosen, key=lambda choice: -choice.score)


def _best(stretch: list[Scored], kept: Texts) -> Iterator[Choice]:
    """Take the passage that adds most, again and again. Of equals, the later one wins."""
    queue = [(-score, -at) for at, (_, score) in enumerate(stretch) if score >= signals.FLOOR]
    heapq.heapify(queue)
    titles: dict[int, tuple[float, str]] = {}
    characters, insights = _CHARACTERS, _INSIGHTS
    while queue and insights:
        at = -heapq.heappop(queue)[1]
        candidate, score = stretch[at]
        text, known = candidate.passage.text, kept.covers(candidate.terms)
        if known >= _SAME or len(text) > characters:
            continue
        if at not in titles:
            titles[at] = best_title([sentence.text for sentence in candidate.passage.sentences])
        merit, title = titles[at]
        score += signals.clarity(merit)
        if score < signals.FLOOR or score - _FAMILIAR * known < signals.REPEAT_FLOOR:
            continue
        score -= _FAMILIAR * known
        if queue and score < -queue[0][0]:
            heapq.heappush(queue, (-score, -at))
            continue
        kept.add(candidate.terms)
        characters, insights = characters - len(text), insights - 1
        yield Choice(candidate, score, title, text)


def _with_context(best: list[Choice], stretch: list[Scored], kept: Texts) -> Iterator[Choice]:
    """Give each choice the passages beside it that are too slight to be insights of their own."""
    spare = {(c.turn, c.place): c for c, score in stretch if score >= signals.CONTEXT_FLOOR}
    room = _CHARACTERS - sum(len(choice.content) for choice in best)
    for rank, choice in enumerate(best):
        size = len(choice.content)
        if rank >= _LEADING or size < _SHORT:
            choice = _widened(choice, spare, kept, min(LONGEST, size + room))
        room -= len(choice.content) - size
        yield choice


def _widened(
    choice: Choice, spare: dict[tuple[int, int], Candidate], kept: Texts, limit: int
) -> Choice:
    core, content = choice.candidate, choice.content
    for step in (1, -1):
        place = core.place + step
        while (other := spare.get((core.turn, place))) and _supports(other, core, kept):
            wider = "\n\n".join([content, other.passage.text][::step])
            if len(wider) > limit or (step < 0 and other.passage.dangles):
                break
            kept.add(other.terms)
            content, place = wider, place + step
    return replace(choice, content=content)


def _supports(other: Candidate, core: Candidate, kept: Texts) -> bool:
    return (
        core.voice != "rule"
        and other.passage.heading == core.passage.heading
        and not other.passage.text.startswith("- ")
        and not other.passage.sentences[0].cues & _ASIDES
        and language.specific(other.terms & core.terms) > 0
        and kept.covers(other.terms) < _SAME
    )
