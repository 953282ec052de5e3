"""Gather the candidates for a query, and give each of them both of its real scores."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tantivy import Occur
from tantivy import Query as TextQuery

from cxp.search.mirror import Where
from cxp.search.rank import FIELD_WEIGHTS, Candidate
from cxp.search.table import MemoryTable, Pool
from cxp.search.text import TextIndex

if TYPE_CHECKING:
    from cxp.search.vectors import Similarity

_MIN_TYPO_LENGTH = 4


def candidates(
    table: MemoryTable,
    pools: Sequence[Pool],
    allowed: Where,
    terms: Sequence[str],
    similarity: "Similarity | None",
    count: int,
) -> list[Candidate]:
    """Without `terms` only meaning counts, and without `similarity` only keywords."""
    rows: dict[int, float] = {}
    if terms:
        text = table.text()
        within = text.pools([table.pool(pool.path) for pool in pools])
        query = text.any_of(terms, FIELD_WEIGHTS)
        rows = table.best(lambda limit: text.top(query, within, limit), allowed, count)
        matchers = {term: text.any_of([term], {"text": 1}) for term in terms}
        if not rows:
            matchers = {term: _typo(text, term) for term in terms}
            query = TextQuery.boolean_query([(Occur.Should, q) for q in matchers.values()])
            rows = table.best(lambda limit: text.top(query, within, limit), allowed, count)
    if similarity:
        rows |= table.best(similarity.top, allowed, count)
    found = {row: Candidate(memory) for row, memory in table.load(pools, rows).items()}
    if terms and found:
        _score_keywords(text, query, matchers, found)
    for row, cosine in similarity.of(found).items() if similarity else ():
        found[row].cosine = cosine
    return list(found.values())


def _typo(text: TextIndex, term: str) -> TextQuery:
    if len(term) < _MIN_TYPO_LENGTH or not term.isalpha():
        return TextQuery.empty_query()
    return text.near(term, 1 if len(term) < 8 else 2)


def _score_keywords(
    text: TextIndex, query: TextQuery, matchers: dict[str, TextQuery], found: dict[int, Candidate]
) -> None:
    rows, total = text.rows(found), text.searcher.num_docs
    rarity = {term: math.log(1 + (total + 1) / (text.frequency(term) + 1)) for term in matchers}

    def summed(weights: dict[str, float]) -> dict[int, float]:
        scored = (TextQuery.const_score_query(matchers[t], w) for t, w in weights.items())
        either = TextQuery.boolean_query([(Occur.Should, q) for q in scored])
        return text.top(either, rows, len(found))

    for row, score in text.top(query, rows, len(found)).items():
        found[row].keywords = score
    for row, score in summed(rarity).items():
        found[row].coverage = score / sum(rarity.values())
    for row, score in summed(dict.fromkeys(matchers, 1.0)).items():
        found[row].matched = round(score)
