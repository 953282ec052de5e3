"""Text to terms, the same way for what is indexed and for what is asked."""

import re
import unicodedata
from functools import cache, lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

STOP_WORDS = """
a about after again all also am an and any are as at be been before being both but by can could d
did do does doing for from had has have having he her here hers him his how i if in
into is it its just ll m me my no nor not of on or our ours re s she should so some such t than
that the their theirs them then there these they this those to too us ve very was we were what
when where which while who whom whose why will with would you your yours
au aux ce ces cette dans de des du elle en est et il je l la le les ne nous ou par pas pour qu que
qui se sont sur un une
"""
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_CJK_RUN = re.compile(f"[{_CJK}]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Any word but a plain one, in lower case or with one capital. It never goes back over a word.
_UNUSUAL = re.compile(r"\b(?![A-Za-z][a-z]*+\b)\w+", re.ASCII)
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SHA = re.compile(r"(?=[a-f]*\d)[0-9a-f]{7,64}")
_SHORT_SHA = 7
_NEGATED = re.compile(r"n['’]t\b")
_LETTER = re.compile(r"[^\W\d_]")
_LAST_LATIN = "\u024f"


@cache
def analyzer() -> TextAnalyzer:
    return (
        TextAnalyzerBuilder(Tokenizer.simple())
        .filter(Filter.remove_long(129))
        .filter(Filter.lowercase())
        .filter(Filter.ascii_fold())
        .filter(Filter.custom_stopword(STOP_WORDS.split()))
        .filter(Filter.stemmer("english"))
        .build()
    )


@lru_cache(maxsize=8)  # the insights of a session come in a row, each with the same context
def expand(text: str) -> str:
    """Spell out what tantivy's tokenizer cannot find by itself.

    Identifiers stand whole and split, a SHA also in its short form, and Chinese, Japanese and
    Korean as single characters and pairs, since no spaces mark their words.
    """
    text = _NEGATED.sub("nt", text)  # or "don't" would be two stop words, and not to be found
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.encode(errors="replace").decode())
        text = _CJK_RUN.sub(_pairs, unicodedata.normalize("NFC", _ACCENTS.sub("", text)))
    return " ".join([text, *map(_other_forms, _UNUSUAL.findall(text))])


def terms(text: str) -> list[str]:
    """The distinct terms of `text`, in order."""
    return list(dict.fromkeys(analyzer().analyze(expand(text))))


def is_pair(term: str) -> bool:
    """Whether it is two characters of a script without spaces, which may or may not be a word."""
    return len(term) == 2 and bool(_CJK_RUN.fullmatch(term))


def is_latin(text: str) -> bool:
    """Whether most of its letters are."""
    letters = _LETTER.findall(text[:200])
    return 2 * sum(letter > _LAST_LATIN for letter in letters) <= len(letters)


def _pairs(run: re.Match[str]) -> str:
    chars = run[0]
    return f" {' '.join([*chars, *map(str.__add__, chars, chars[1:])])} "


@lru_cache(maxsize=8192)
def _other_forms(word: str) -> str:
    if _SHA.fullmatch(word):
        return "" if word.isdigit() or len(word) == _SHORT_SHA else word[:_SHORT_SHA]
    pieces = [piece for piece in word.split("_") if piece]
    forms = ["".join(pieces)] if len(pieces) > 1 else []
    for piece in pieces:
        if len(parts := _PARTS.findall(piece)) > 1:
            forms += parts
    return " ".join(forms)
