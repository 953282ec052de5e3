"""Build insights: the best passages lead, and those that complete them are folded in."""

import heapq
from collections.abc import Sequence

from cxp.model import Memory, Turn
from cxp.summarize.builtin import history, language, signals
from cxp.summarize.builtin.candidates import Candidate, candidates
from cxp.summarize.builtin.drafts import Draft, completes, fold, supports
from cxp.summarize.builtin.exchanges import Exchange
from cxp.summarize.builtin.overlap import Texts
from cxp.summarize.builtin.titles import best_title
from cxp.summarize.builtin.words import Cue

# Each stretch of this many passages has an allowance of its own. Most sessions are one stretch.
_STRETCH = 180
_INSIGHTS = 12
_LEADS = 1.8  # the score that a passage needs to make the first insight
_STEP = 0.12  # and how much more for each insight that the stretch already has
_FEW = 3  # once it has this many, a side remark needs more still:
_SIBLING = 0.8  # for each insight from the same exchange, up to two
_TALK = 0.9  # and if nothing was run or edited that could bear it out
_UNCLEAR = 3.2  # no score makes up for a title that costs more than this
_SUPPORTS = 0.5  # the score that it needs to be part of one
_SAME = 0.65  # a passage with this share of its terms in a kept insight adds nothing
_FAMILIAR = 3.0  # below that, what it loses in rank for each share

Scored = tuple[Candidate, float]


def select(
    turns: Sequence[Turn], spans: Sequence[Exchange], start: int, earlier: Sequence[Memory]
) -> list[Draft]:
    """What is worth keeping of turns[start:], best first."""
    kept = Texts()
    for memory in earlier:
        kept.add(language.terms(memory.content))
    found = list(history.without_echoes(list(candidates(turns, spans, start)), turns))
    restated = history.restatements(found)
    gone = history.withdrawn(found, spans) | history.outdated(found, spans)
    scored = [
        (candidate, signals.worth(candidate, restated[at]))
        for at, candidate in enumerate(found)
        if at not in gone and not signals.is_noise(candidate)
    ]
    drafts: list[Draft] = []
    count = max(round(len(scored) / _STRETCH), 1)
    for n in reversed(range(count)):  # the latest first, so that the last word is the one kept
        drafts += _drafts(scored[len(scored) * n // count : len(scored) * (n + 1) // count], kept)
    if not (drafts or earlier):
        return _only_finding(scored)
    return sorted(drafts, key=lambda draft: -draft.score)


def _drafts(stretch: list[Scored], kept: Texts) -> list[Draft]:
    """Take the passage that adds most, again and again. Of equals, the later one wins."""
    queue = [(-score, -at) for at, (_, score) in enumerate(stretch) if score >= _SUPPORTS]
    heapq.heapify(queue)
    drafts: list[Draft] = []
    spare: list[Candidate] = []
    while queue:
        at = -heapq.heappop(queue)[1]
        candidate, worth = stretch[at]
        known = _known(candidate, kept)
        if known >= _SAME:
            continue
        score = worth - _FAMILIAR * known
        if queue and score < -queue[0][0]:
            heapq.heappush(queue, (-score, -at))
        elif not fold(candidate, drafts, kept, completes):
            if title := _leading_title(candidate, (worth + score) / 2, drafts):
                drafts.append(Draft(candidate, score, title, [candidate]))
                kept.add(candidate.terms)
            else:
                spare.append(candidate)
    for candidate in spare:  # the insight that it supports may have come after it
        if kept.covers(candidate.terms) < _SAME:
            fold(candidate, drafts, kept, supports)
    return drafts


def _known(candidate: Candidate, kept: Texts) -> float:
    """How much of it has been said. The same words about other code make another point."""
    known = kept.covers(candidate.terms)
    names = language.code_terms(candidate.passage.text) if known >= _SAME else frozenset()
    return kept.covers(names) if len(names) >= 2 and kept.covers(names) < 0.5 else known


def _leading_title(candidate: Candidate, score: float, drafts: list[Draft]) -> str:
    """The title of the insight that it would lead, or nothing if it cannot lead one."""
    needed = _needed(candidate, drafts)
    if len(drafts) >= _INSIGHTS or score < needed or not signals.stands_alone(candidate):
        return ""
    merit, title = _title(candidate)
    clarity = signals.clarity(merit, candidate)
    if clarity and min(score, needed + _UNCLEAR) + clarity < needed:
        return ""
    taken = any(_says_the_same(title, draft.title) for draft in drafts)
    return "" if taken and candidate.voice != "rule" else title


def _needed(candidate: Candidate, drafts: list[Draft]) -> float:
    """The bar rises with each insight, and more so for a side remark to one already made."""
    needed = _LEADS + _STEP * len(drafts)
    if len(drafts) < _FEW or candidate.cues & {Cue.CHOICE, Cue.DIAGNOSIS, Cue.DEBT}:
        return needed
    siblings = [draft for draft in drafts if draft.lead.exchange is candidate.exchange]
    if not candidate.exchange.worked:
        needed += _TALK
    if candidate.voice == "aside" or Cue.FAULT not in candidate.cues:
        needed += _SIBLING * min(len(siblings), 2)
    return needed


def _title(candidate: Candidate) -> tuple[float, str]:
    files = candidate.exchange.files
    said = [sentence.text for sentence in candidate.passage.sentences]
    return best_title(said, subject=files[0] if len(files) == 1 else "")


def _only_finding(scored: list[Scored]) -> list[Draft]:
    """A session that asks one thing and gets a plain answer needs no other sign of worth."""
    for candidate, score in reversed(scored):
        if signals.answers_plainly(candidate) and (title := _title(candidate)[1]):
            return [Draft(candidate, max(score, _LEADS), title, [candidate])]
    return []


def _says_the_same(title: str, other: str) -> bool:
    one, two = language.terms(title), language.terms(other)
    return language.specific(one & two) >= max(3, 0.65 * language.specific(one | two))
