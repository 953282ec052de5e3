"""Find which of many texts say much the same as another, in bounded time for each."""

from collections import Counter, defaultdict
from itertools import chain

_REMEMBERED = 24  # latest texts for each term; a term that is in more of them tells little


class Texts:
    """A growing list of texts, each given as its terms."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self._holders: dict[str, list[int]] = defaultdict(list)

    def add(self, terms: frozenset[str]) -> None:
        position = len(self.sizes)
        for term in terms:
            self._holders[term].append(position)
        self.sizes.append(len(terms))

    def shared(self, terms: frozenset[str]) -> Counter[int]:
        """How many of the terms each text has, by the text's position."""
        holders = filter(None, map(self._holders.get, terms))
        return Counter(chain.from_iterable([texts[-_REMEMBERED:] for texts in holders]))

    def covers(self, terms: frozenset[str]) -> float:
        """The largest share of the terms that any one text has."""
        return max(self.shared(terms).values(), default=0) / max(len(terms), 1)
