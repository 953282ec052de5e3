"""How results are ordered, and which are left out. `--explain` prints these signals.

score = (keywords + meaning) x importance x recency x period x use x staleness
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from cxp.model import Memory
from cxp.pool.page import begins
from cxp.search import errors
from cxp.search.analysis import terms
from cxp.search.facets import facets, shared
from cxp.search.query import Query

FIELD_WEIGHTS = {"text": 1.0, "title": 0.5, "context": 0.5, "error": 0.5}
MEANING_SHARE = 0.5
IMPORTANCE_STEP = 0.02  # for each point above or below 5
RECENCY_SHARE = 0.1  # the most that age can take away
HALF_LIFE_DAYS = 7
OUTSIDE_PERIOD = 0.6
PART_WEIGHTS = {"goal": 0.30, "things": 0.25, "mood": 0.20, "timing": 0.25}
PARTS_BONUS = 0.1
USE_LIFT = 0.15
STALE = 0.8
OTHER_PROJECT = 0.8
RESTATED = 0.85  # the share of terms that two sessions' insights must have in common


class Candidate(Struct):
    memory: Memory
    keywords: float = 0.0  # BM25
    coverage: float = 0.0  # the share of the query's terms that it has, rare terms counting more
    matched: int = 0  # the number of the query's terms that it has
    cosine: float | None = None  # None without a vector


class Hit(Struct, frozen=True):
    memory: Memory
    score: float
    signals: dict[str, float]


class Setting(Struct, frozen=True):
    """What the ranking knows besides the query."""

    now: datetime
    project: str | None = None
    use: Mapping[str, float] = {}  # by id: times it helped, less the times it did not
    all_signals: bool = False


def rank(query: Query, candidates: Sequence[Candidate], setting: Setting) -> list[Hit]:
    if not any(map(on_topic, candidates)):
        return []
    best = max(c.keywords for c in candidates)
    cosines = [c.cosine for c in candidates if c.cosine is not None]
    low, high = min([0.1, *cosines]), max(cosines, default=0)
    hits = []
    for candidate in filter(related, candidates):
        keywords = candidate.keywords / best if best else 0.0
        signals = {"keywords": keywords}
        if candidate.cosine is not None:
            share = MEANING_SHARE if best else 1.0
            meaning = (candidate.cosine - low) / (high - low or 1)
            signals = {"keywords": keywords * (1 - share), "meaning": meaning * share}
        score = sum(signals.values())
        for name, factor in lifts(query, candidate.memory, setting).items():
            signals[name] = factor
            score *= factor
        raw = {"bm25": candidate.keywords, "coverage": candidate.coverage}
        raw |= {} if candidate.cosine is None else {"cosine": candidate.cosine}
        hits.append(Hit(candidate.memory, score, signals | raw))
    return sorted(hits, key=lambda hit: (-hit.score, hit.memory.id))


def on_topic(c: Candidate) -> bool:
    """Scaled scores always have a winner, so some candidate must be good in absolute terms."""
    if c.cosine is None:
        return c.coverage >= 0.3 or c.matched >= 2
    return c.coverage >= 0.6 or c.cosine + 0.3 * c.coverage >= 0.42


def related(c: Candidate) -> bool:
    """A lower bar, for the results that follow a good one."""
    if c.cosine is None:
        return c.keywords > 0
    return c.coverage >= 0.5 or c.cosine + 0.3 * c.coverage >= 0.22


def lifts(query: Query, memory: Memory, setting: Setting) -> dict[str, float]:
    time = begins(memory)
    days = max((setting.now - time).total_seconds() / 86400, 0) if time else 365
    found = {
        "importance": 1 + IMPORTANCE_STEP * (memory.importance - 5),
        "recency": 1 - RECENCY_SHARE + RECENCY_SHARE * 0.5 ** (days / HALF_LIFE_DAYS),
    }
    if query.period:
        inside = time and query.period[0] <= time <= query.period[1]
        found["period"] = 1.0 if inside else OUTSIDE_PERIOD
    if use := setting.use.get(memory.id):
        found["use"] = 1 + USE_LIFT * use / (abs(use) + 2)
    if setting.all_signals:
        parts = shared(facets(query.asked), facets(memory.content))
        found |= {p: 1 + PART_WEIGHTS[p] * share for p, share in parts.items() if share}
    if memory.stale:
        found["stale"] = STALE
    if setting.project and memory.project not in (None, setting.project):
        found["other_project"] = OTHER_PROJECT
    return found


def is_sure(hit: Hit, query: Query) -> bool:
    """Whether the hit surely explains the output of a failed command, so may be offered unasked.

    Scores cannot tell: two errors that differ in one name share nearly all their terms.
    """
    memory = hit.memory
    if memory.status != "active" or memory.stale or memory.flags:
        return False
    return errors.same_failure(query.asked, memory.error or "", memory.content)


def distinct(hits: Sequence[Hit], limit: int) -> list[Hit]:
    """The best hits, without copies of one memory or one session's restatement of another."""
    kept: list[Hit] = []
    ids = set()
    said: list[tuple[str, set[str]]] = []
    for hit in hits:
        memory = hit.memory
        if len(kept) == limit:
            break
        if (memory.id, memory.content) in ids:
            continue
        ids.add((memory.id, memory.content))
        if memory.session:
            own = set(terms(memory.content))
            if any(s != memory.session and _same(own, other) for s, other in said):
                continue
            said.append((memory.session, own))
        kept.append(hit)
    return kept


def _same(a: set[str], b: set[str]) -> bool:
    """Never the same when each has a number that the other lacks."""
    numbers_differ = all(any(map(str.isdigit, "".join(only))) for only in (a - b, b - a))
    return len(a & b) > RESTATED * len(a | b) and not numbers_differ
