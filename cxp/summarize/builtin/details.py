"""The files, the error and the tags that go with an insight."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from cxp.model import Turn
from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.drafts import Draft
from cxp.summarize.builtin.exchanges import Exchange, Seen
from cxp.summarize.builtin.words import Cue
from cxp.summarize.errors import named_error

_MOST_FILES = 5
_REACH = 60  # turns between a pasted error and its explanation
_FEW_TOPICS = 3
_FEW_FILES = 3  # if more were edited, which of them an insight is about is anyone's guess

_PATH = re.compile(r"[A-Za-z0-9_.~@:/\\-]+")
_OUTSIDE = re.compile(r"[/\\~@-]|\.\.|\w+:")
_SPAN = re.compile(r"`([^`\n]{12,200})`")
_EXTENSIONS = frozenset(words.EXTENSIONS.split())
_DULL = language.STOP | frozenset(words.COMMON.split())


def known_files(turns: Sequence[Turn]) -> dict[str, str]:
    """The project's files that the session touched, by path and by name where that is unique."""
    paths = dict.fromkeys(p for turn in turns for p in turn.files if not _OUTSIDE.match(p))
    names = Counter(_name(path) for path in paths)
    return {_name(p): p for p in paths if names[_name(p)] == 1} | {p: p for p in paths}


def files_of(
    candidate: Candidate, content: str, kind: str, known: dict[str, str]
) -> tuple[str, ...]:
    """The files that it names; if none, the few that were edited because of it."""
    text = f"{candidate.passage.heading} {content}"
    mentions = (word.rstrip(".:").removeprefix("./") for word in _PATH.findall(text))
    found = [known.get(word, word) for word in mentions if word in known or _is_path(word)]
    edited = [path for path in candidate.exchange.files if path in known]
    if not found and len(edited) <= _FEW_FILES and kind not in ("convention", "learning"):
        found = edited
    return tuple(dict.fromkeys(found))[:_MOST_FILES]


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _is_path(word: str) -> bool:
    stem, _, extension = _name(word).rpartition(".")
    return "/" in word and bool(stem) and extension in _EXTENSIONS and not _OUTSIDE.match(word)


def errors_of(
    drafts: Sequence[Draft], kinds: Sequence[str], spans: Sequence[Exchange]
) -> list[Seen | None]:
    """The error message that each insight explains."""
    found = [_own_error(draft, kind) for draft, kind in zip(drafts, kinds, strict=True)]
    faults = [at for at, kind in enumerate(kinds) if kind in ("bug", "fix")]
    for exchange in spans:  # a pasted error may be explained only some rounds later
        seen = exchange.errors[0] if exchange.errors else None
        if (
            not seen
            or seen[0] != exchange.first
            or any(error in found for error in exchange.errors)
        ):
            continue
        for at in faults:
            later = 0 < drafts[at].lead.turn - seen[0] <= _REACH
            if (
                later
                and not found[at]
                and language.specific(drafts[at].terms & exchange.terms) >= 2
            ):
                found[at] = seen
                break
    return found


def _own_error(draft: Draft, kind: str) -> Seen | None:
    lead, terms = draft.lead, draft.terms
    for span in _SPAN.findall(draft.content):
        if " " in span and named_error(span):
            return lead.turn, span

    def shared(seen: Seen) -> int:
        return language.specific(terms & language.terms(seen[1]))

    exchange = lead.exchange
    errors = [seen for seen in exchange.errors if seen[0] <= lead.turn]
    opens = any(c.place == 0 and c.voice == "answer" for c in draft.parts)
    if errors and kind in ("bug", "fix") and (opens or Cue.DIAGNOSIS in lead.cues):
        return max(errors, key=shared)
    # Anything else has to be about the error in so many words.
    nearby = [seen for seen in (*errors, *exchange.failures) if seen[0] <= lead.turn]
    closest = max(nearby, key=shared, default=None)
    return closest if closest and shared(closest) >= (2 if closest in errors else 3) else None


def topics(texts: Iterable[str], count: int) -> tuple[str, ...]:
    """The words that most of the texts share; failing that, their first words."""
    found = Counter(chain.from_iterable(dict.fromkeys(_topic_words(text)) for text in texts))
    chosen: dict[str, str] = {}
    for word, times in found.most_common():
        if times >= 2 or len(chosen) < _FEW_TOPICS:
            chosen.setdefault(language.stem(word), word)
    return tuple(chosen.values())[:count]


def tags_of(title: str, text: str, shared: Sequence[str]) -> tuple[str, ...]:
    """The session's topics that the insight is about, those in its title first."""
    found = dict.fromkeys(map(language.stem, _topic_words(title) + _topic_words(text)))
    by_stem = {language.stem(topic): topic for topic in shared}
    return tuple(by_stem[stem] for stem in found if stem in by_stem)[:4]


@lru_cache(maxsize=64)
def _topic_words(text: str) -> list[str]:
    return [
        word
        for word in language.tokens(text)
        if 3 <= len(word) <= 24
        and word[0].isalpha()
        and word not in _DULL
        and not word.endswith(("ed", "ly"))
        and "'" not in word
    ]
