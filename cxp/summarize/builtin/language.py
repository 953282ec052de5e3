"""Split prose into sentences, and find a sentence's cues and terms."""

import re
import string
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, pairwise

from msgspec import Struct

from cxp.summarize.builtin import words
from cxp.summarize.builtin.words import Cue

_HAN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]+")
_FOREIGN = re.compile(r"[^\W\x00-\x7f]")
_WORD = re.compile(r"[a-z0-9_ß-ɏά-ӿ]+(?:['-][a-zß-ÿ]+)*")
_CODE = re.compile(r"`[^`\n]{1,300}`")
_QUOTED = re.compile(r'`[^`\n]{1,300}`|"[^"\n]{1,200}"|“[^“”\n]{1,200}”|\([^()\n]{1,200}\)')
_ASIDE = re.compile(r"(`[^`]{1,300}`)| \([^()]{1,200}\)|（[^（）]{1,200}）")
_END = re.compile(r"[.!?…]\*{0,2}\s+|[。！？～]")
_ABBREVIATIONS = ("e.g.", "i.e.", " vs.", " etc.", " cf.", "approx.", "U.S.", "..")
_NAME = re.compile(r"[a-z][A-Z]|[a-z]_[a-z]|[A-Z]_[A-Z]|\w\(\)|[a-z]{2}[./][a-z]{2}|--[a-z]|`")

STOP = frozenset(words.STOP.split())
_ADVERBS = frozenset({"now", "only", "also", "always", "still", "then", "just", "first"})
_EMPTY = STOP.union(string.ascii_lowercase, string.digits)
_VERBS = frozenset(words.phrases(words.VERBS))


class Sentence(Struct, frozen=True, gc=False):
    text: str
    cues: frozenset[Cue]
    terms: frozenset[str]
    states: bool = True  # it has a verb, so it is more than a label


def _phrase_tables() -> tuple[dict[tuple[str, ...], list[tuple[str, Cue]]], list[tuple[str, Cue]]]:
    """Phrases by their first two words, so that the cost does not grow with the lists."""
    spaced = defaultdict(list)
    unspaced = []
    for cue in Cue:
        for phrase in words.phrases(cue.value):
            if is_chinese(phrase):
                unspaced.append((phrase, cue))
            else:
                parts = phrase.replace("^", "^ ").split()
                spaced[tuple(parts[:2])].append((f" {' '.join(parts)} ", cue))
    return dict(spaced), unspaced


def tokens(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


def is_chinese(text: str) -> bool:
    return not text.isascii() and bool(_HAN.search(text))


def is_foreign(text: str) -> bool:
    return not text.isascii() and bool(_FOREIGN.search(text))


def width(text: str) -> int:
    """Length in Latin letters; a Chinese character says about as much as two and a half."""
    if text.isascii():
        return len(text)
    return len(text) + sum(map(len, _HAN.findall(text))) * 3 // 2


def names_code(text: str) -> bool:
    """Whether the text holds an identifier, a path, a flag or a code span."""
    return bool(_NAME.search(text))


_SPACED, _UNSPACED = _phrase_tables()


@lru_cache(maxsize=256)  # a heading is asked about for each passage under it
def cues(text: str) -> frozenset[Cue]:
    """What the text is doing. Words inside code spans do not count."""
    prose = _CODE.sub("code", text) if "`" in text else text
    return _cues(prose, tokens(prose))


def _cues(prose: str, sequence: list[str]) -> frozenset[Cue]:
    marked = ["^", *sequence]
    line = f" {' '.join(marked)} "
    keys = filter(_SPACED.__contains__, chain(zip(sequence), pairwise(marked)))
    found = {cue for key in keys for phrase, cue in _SPACED[key] if phrase in line}
    if ", so " in prose:  # the word alone says too little, and the lists know no punctuation
        found.add(Cue.REASON)
    if is_chinese(prose):
        line = f"^{prose.lower()}"
        found.update(cue for phrase, cue in _UNSPACED if phrase in line)
    return frozenset(found)


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """A rough stem: enough to see that two sentences say the same."""
    if word.endswith("ss"):
        return word
    if word.endswith(("ies", "ied")) and len(word) > 4:
        return word[:-3] + "y"
    for ending in ("'s", "ing", "ed", "es", "s", "ly"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending).removesuffix("e")
    return word.removesuffix("e")


_ORDERS = frozenset(words.ACTIONS.split())
_ACTIONS = frozenset(map(stem, words.ACTIONS.split()))
_COMMON = frozenset(map(stem, words.COMMON.split()))


@lru_cache(maxsize=256)
def terms(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning, and the character pairs of Chinese."""
    return _terms(text, tokens(text))


def code_terms(text: str) -> frozenset[str]:
    return terms(" ".join(_CODE.findall(text)))


def _terms(text: str, sequence: list[str]) -> frozenset[str]:
    found = frozenset(map(stem, set(sequence) - _EMPTY))
    if text.isascii():
        return found
    return found.union(run[i : i + 2] for run in _HAN.findall(text) for i in range(len(run) - 1))


@lru_cache(maxsize=256)  # headings and openings are looked at more than once
def sentence(text: str) -> Sentence:
    every_word = tokens(text)
    prose = _CODE.sub("code", text) if "`" in text else text
    sequence = every_word if prose is text else tokens(prose)
    found = _cues(prose, sequence)
    return Sentence(text, found, _terms(text, every_word), _has_verb(prose, sequence))


def asserted(sentences: Iterable[Sentence]) -> frozenset[Cue]:
    """The cues, less failures that are denied or only supposed, as in "if it fails, retry"."""
    unreal = {Cue.CONDITION, Cue.ALL_CLEAR}
    return frozenset().union(
        *(s.cues - {Cue.FAULT} if s.cues & unreal else s.cues for s in sentences)
    )


def _has_verb(prose: str, sequence: list[str]) -> bool:
    if not _VERBS.isdisjoint(sequence):
        return True
    if is_foreign(prose):
        return width(prose) >= 30  # the lists know too few verbs of other languages to say no
    return any(map(_is_verb, ["we", *sequence], sequence, sequence[1:]))


def _is_verb(before: str, word: str, after: str) -> bool:
    if word.endswith(("ing", "ss")) or before in ("a", "an", "the", "of", "for", "with", "to"):
        return False
    takes_an_object = after in ("a", "an", "the", "every", "all", "code")
    if word.endswith("ed"):  # in front, it may be an adjective: "Combined pages"
        return before != "we" or takes_an_object or stem(word) in _ACTIONS
    if word.endswith("s") and after != "code" and (takes_an_object or before == "code"):
        return True
    agrees = word.endswith("s") or before.endswith("s") or before in ("we", "they", "code")
    return agrees and stem(word.rpartition("-")[2]) in _ACTIONS


def lacks_subject(text: str) -> bool:
    """Whether it opens like "Skips the cache": a line from a list about something else."""
    verb, after = _first_words(text)
    return verb[-1:] == "s" != verb[-2:-1] and stem(verb) in _ACTIONS and after not in _VERBS


def is_action(word: str) -> bool:
    return stem(word) in _ACTIONS


def is_order(text: str) -> bool:
    """Whether it opens like "Run the tests": something to do, not something that is so."""
    if text.startswith(("After ", "Before ", "To ", "Once ")):
        text = text.partition(", ")[2]
    verb, after = _first_words(text)
    if verb not in _ORDERS or after in _VERBS or after.endswith(("s", "ed")):
        return False
    return after in STOP or _VERBS.isdisjoint(tokens(text[:60])[2:3])  # "Push mode is off"


def _first_words(text: str) -> tuple[str, str]:
    first, second, third, *_ = *text[:60].lower().split(" ", 3), "", ""
    return (second, third) if first in _ADVERBS else (first, second)


def specific(found: frozenset[str]) -> int:
    """How many of the terms could tell one subject from another."""
    return len(found - _COMMON)


def masked(text: str) -> str:
    """The text at the same length, with code, quotations and brackets hidden from splitting."""
    return _QUOTED.sub(lambda match: "X" * len(match[0]), text)


def without_asides(text: str) -> str:
    """The text less what it has in brackets."""
    return _ASIDE.sub(lambda match: match[1] or "", text)


def split_sentences(text: str) -> list[str]:
    if not _END.search(text):
        return [text] if text else []
    parts, start = [], 0
    for end in _END.finditer(masked(text)):
        stop = end.start() + 1
        if not text.endswith(_ABBREVIATIONS, 0, stop):
            parts.append(text[start : end.end()].strip())
            start = end.end()
    return [part for part in (*parts, text[start:].strip()) if part]


def capitalized(text: str) -> str:
    """The text with a capital, unless it opens with a name whose case matters."""
    first = text.split(" ", 1)[0].rstrip(",:")
    plain = first.replace("'", "").replace("’", "").isalpha() and first.islower()
    return text[0].upper() + text[1:] if plain else text
