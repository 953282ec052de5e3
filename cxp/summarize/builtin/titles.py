"""Choose a title: the clause of a text that best says what it is about."""

import re
from collections.abc import Iterator, Sequence

from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.cleaning import without_opener
from cxp.summarize.builtin.markdown import blocks
from cxp.summarize.builtin.words import Cue

LONGEST = 84

_LABELS = frozenset(words.phrases(words.LABELS))
_SUBORDINATE = frozenset(words.phrases(words.SUBORDINATE))
_JOINTS = frozenset(words.phrases(words.JOINTS))
_VERBS = frozenset(words.phrases(words.VERBS))
_COMMON = frozenset(map(language.stem, words.COMMON.split()))

_CLAUSE_END = re.compile(r" [—–-] |[:;] |, (?:so |but |and |because )?| because |[，：；]|——")
_ASIDE = re.compile(r" \([^()]{1,200}\)|（[^（）]{1,200}）")
_FRAME = re.compile(
    r"(?:the (?:\w{1,12} ){0,2}(?:issue|problem|cause|bug|reason|fix) (?:is|was) (?:that |to )?"
    r"|(?:it )?turns out (?:that )?|note that |remember (?:that |to )|(?:but|and|so|also) )",
    re.IGNORECASE,
)
_INFLECTED = re.compile(r" [a-z]{2,20}(?:ed|[^su']s) ")
_TELLING = frozenset({Cue.FAULT, Cue.LIMIT, Cue.CHANGED, Cue.RULE, Cue.CHOICE, Cue.ALTERNATIVE})
_VAGUE = frozenset({Cue.DANGLING, Cue.PERSONAL, Cue.HEDGE, Cue.BACKWARD, Cue.NARRATION})


def title_of(text: str) -> str:
    """A title for a memory that was written without one."""
    prose = [block for block in blocks(text[:2000]) if block.text and block.kind != "code"]
    if prose and prose[0].kind == "heading" and prose[0].text.lower() not in _LABELS:
        return shortened(prose[0].text)
    sentences = [without_opener(s) for b in prose for s in language.split_sentences(b.text)]
    return best_title(sentences)[1] or shortened(" ".join(text.split()))


def best_title(sentences: Sequence[str]) -> tuple[float, str]:
    """The best title in the first sentences, and its merit: above 0 if it reads well."""
    options = [
        (_merit(clause) - cost - 0.7 * position, _finished(clause))
        for position, sentence in enumerate(sentences[:4])
        for cost, clause in _clauses(sentence)
    ]
    return max(options, key=lambda option: option[0], default=(-9.0, ""))


def shortened(text: str, limit: int = LONGEST) -> str:
    """The text, cut at a word with an ellipsis if it is too long."""
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    return (head.rpartition(" ")[0] if " " in head[limit // 2 :] else head).rstrip(",;:") + "…"


def _clauses(sentence: str) -> Iterator[tuple[float, str]]:
    """Runs of whole clauses that fit, each with a cost for what it leaves out."""
    text = _ASIDE.sub("", sentence).rstrip(".!:。！：～ ")
    ends = list(_CLAUSE_END.finditer(language.masked(text)))[:6]
    starts = [0, *(end.end() for end in ends)]
    stops = [*(end.start() for end in ends), len(text)]
    for n, start in enumerate(starts):
        if text[start : stops[n]].lower() in _LABELS:
            continue
        labelled = n == 1 and text[: stops[0]].lower() in _LABELS
        cost = 0.0 if n == 0 or labelled else 0.6 + 1.2 * (ends[n - 1][0] in (", ", ", and "))
        if frame := _FRAME.match(text, start):
            start = frame.end()
        fitting = [m for m in range(n, len(stops)) if _size(text[start : stops[m]]) <= LONGEST]
        for m in fitting:
            in_a_series = m < len(ends) and ends[m][0] == ", "
            if clause := text[start : stops[m]].strip():
                yield cost + 0.6 * in_a_series, clause
        if not fitting:
            yield from ((cost + more, cut) for more, cut in _cuts(text[start : stops[n]]))


def _cuts(clause: str) -> Iterator[tuple[float, str]]:
    """A long clause up to a preposition or a conjunction; failing that, up to an ellipsis."""
    for word in re.finditer(r" (\w+)(?= )", language.masked(clause)[: LONGEST + 30]):
        head = clause[: word.start()]
        if word[1] in _JOINTS and 35 <= _size(head) <= LONGEST and _ends_well(head):
            yield 1.0 if len(word[1]) <= 4 else 0.4, head
    yield 3.0, shortened(clause.replace("`", ""))


def _ends_well(head: str) -> bool:
    last = head.rpartition(" ")[2]
    return last not in language.STOP and not last.endswith(("ed", "ing", "ly"))


def _size(text: str) -> int:
    return (len(text) + language.width(text)) // 2 - text.count("`")


def _merit(clause: str) -> float:
    sequence, cues = language.tokens(language.masked(clause)), language.cues(clause)
    specific = len(language.terms(clause) - _COMMON)
    states = (
        language.is_chinese(clause)
        or not _VERBS.isdisjoint(sequence)
        or bool(_INFLECTED.search(language.masked(clause)))
        or bool(cues & {Cue.CHANGE, Cue.WISH, Cue.RULE})
    )
    return (
        0.5 * min(specific, 6)
        - 1.5 * (specific < 3)
        + 0.4 * language.names_code(clause)
        + 0.6 * bool(cues & _TELLING)
        - 2.0 * (not states)
        - 2.0 * bool(cues & _VAGUE)
        - 0.7 * bool({"it", "this", "that", "them", "these", "those"}.intersection(sequence))
        - 2.0 * bool(sequence and sequence[0] in _SUBORDINATE and ", " not in clause)
    )


def _finished(clause: str) -> str:
    return language.capitalized(clause).replace("`", "")
