"""Split prose into sentences, and find a sentence's cues and terms."""

import re
from collections import defaultdict
from functools import lru_cache

from msgspec import Struct

from cxp.summarize.builtin import words
from cxp.summarize.builtin.words import Cue

_HAN = re.compile(r"[^\x00-\u303f\u3200-\u33ff\ua000-\U0010ffff]+")
_FOREIGN = re.compile(r"[à-ÿ\u0370-\u1fff\u3040-\ud7ff]")
_WORD = re.compile(r"[a-z0-9_ß-ÿœ]+(?:['-][a-zß-ÿ]+)*")
_CODE = re.compile(r"`[^`\n]{1,300}`")
_QUOTED = re.compile(r'`[^`\n]{1,300}`|"[^"\n]{1,200}"|“[^“”\n]{1,200}”|\([^()\n]{1,200}\)')
_END = re.compile(r"[.!?…]\*{0,2}\s+|[。！？～]")
_ABBREVIATIONS = ("e.g.", "i.e.", " vs.", " etc.", " cf.", "approx.", "..")
_NAME = re.compile(r"[a-z][A-Z]|[a-z]_[a-z]|[A-Z]_[A-Z]|\w\(\)|[a-z]{2}[./][a-z]{2}|--[a-z]|`")

STOP = frozenset(words.STOP.split())
_VERBS = frozenset(words.phrases(words.VERBS))


class Sentence(Struct, frozen=True):
    text: str
    cues: frozenset[Cue]
    terms: frozenset[str]
    states: bool = True  # it has a verb, so it is more than a label


def _tables() -> tuple[dict[str, list[tuple[list[str], bool, Cue]]], list[tuple[str, bool, Cue]]]:
    """Phrases by their first word, so that the cost does not grow with the lists."""
    spaced = defaultdict(list)
    unspaced = []
    for cue in Cue:
        for entry in words.phrases(cue.value):
            phrase, opening = entry.lstrip("^"), entry.startswith("^")
            if _HAN.search(phrase):
                unspaced.append((phrase, opening, cue))
            else:
                spaced[phrase.split()[0]].append((phrase.split(), opening, cue))
    return dict(spaced), unspaced


_SPACED, _UNSPACED = _tables()


def tokens(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


def is_chinese(text: str) -> bool:
    return not text.isascii() and bool(_HAN.search(text))


def width(text: str) -> int:
    """Length in Latin letters; a Chinese character says about as much as two and a half."""
    if text.isascii():
        return len(text)
    return len(text) + sum(map(len, _HAN.findall(text))) * 3 // 2


def names_code(text: str) -> bool:
    """Whether the text holds an identifier, a path, a flag or a code span."""
    return bool(_NAME.search(text))


def cues(text: str) -> frozenset[Cue]:
    """What the text is doing. Words inside code spans do not count."""
    return sentence(text).cues


def _cues(prose: str, sequence: list[str]) -> frozenset[Cue]:
    found = {
        cue
        for at, word in enumerate(sequence)
        if word in _SPACED
        for phrase, opening, cue in _SPACED[word]
        if not (opening and at) and sequence[at : at + len(phrase)] == phrase
    }
    if is_chinese(prose):
        for part, opening, cue in _UNSPACED:
            if prose.startswith(part) if opening else part in prose:
                found.add(cue)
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


def terms(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning, and the character pairs of Chinese."""
    found = {stem(word) for word in tokens(text) if len(word) > 1 and word not in STOP}
    if not text.isascii():
        found.update(run[i : i + 2] for run in _HAN.findall(text) for i in range(len(run) - 1))
    return frozenset(found)


def sentence(text: str) -> Sentence:
    prose = _CODE.sub("code", text)
    sequence = tokens(prose)
    return Sentence(text, _cues(prose, sequence), terms(text), _has_verb(prose, sequence))


def _has_verb(prose: str, sequence: list[str]) -> bool:
    if not _VERBS.isdisjoint(sequence):
        return True
    if _FOREIGN.search(prose):  # the lists know too few verbs of other languages to say no
        return width(prose) >= 30
    return any(map(_is_verb, ["we", *sequence], sequence, sequence[1:]))


def _is_verb(before: str, word: str, after: str) -> bool:
    if word.endswith(("ing", "ss")) or before in ("a", "an", "the", "of", "for", "with", "to"):
        return False
    if word.endswith("ed") or (word.endswith("s") and after in ("a", "an", "the", "every")):
        return True
    agrees = word.endswith("s") or before.endswith("s") or before in ("we", "they", "code")
    return agrees and stem(word.rpartition("-")[2]) in _ACTIONS


def lacks_subject(text: str) -> bool:
    """Whether it opens like "Skips the cache": a line from a list about something else."""
    match tokens(_CODE.sub("code", text[:80]))[:3]:
        case ["now" | "only" | "also" | "always" | "still" | "then", verb, after] | [
            verb,
            after,
            _,
        ]:
            return verb.endswith("s") and stem(verb) in _ACTIONS and after not in _VERBS
    return False


def is_order(text: str) -> bool:
    """Whether it opens like "Run the tests": something to do, not something that is so."""
    match tokens(_CODE.sub("code", text[:80]))[:3]:
        case ["then" | "now" | "just" | "first", verb, after] | [verb, after, _]:
            return verb in _ORDERS and after not in _VERBS and not after.endswith(("s", "ed"))
    return False


def specific(found: frozenset[str]) -> int:
    """How many of the terms could tell one subject from another."""
    return len(found - _COMMON)


def masked(text: str) -> str:
    """The text at the same length, with code, quotations and brackets hidden from splitting."""
    return _QUOTED.sub(lambda match: "X" * len(match[0]), text)


def split_sentences(text: str) -> list[str]:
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
