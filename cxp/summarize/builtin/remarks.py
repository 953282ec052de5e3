"""What to keep of the short messages that the user types: rules and requirements."""

from collections.abc import Iterator
from typing import Literal

from cxp.summarize.builtin import language
from cxp.summarize.builtin.cleaning import is_prose, is_question, without_opener
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.markdown import blocks
from cxp.summarize.builtin.passages import LONGEST, Passage, paragraph
from cxp.summarize.builtin.words import Cue

_POINTERS = frozenset({"it", "that", "this", "them", "these", "those"})


def remarks(message: str) -> Iterator[tuple[Literal["rule", "wish", "remark"], Passage]]:
    """Each rule, requirement or explanation, with the sentences that give its reason."""
    for block in blocks(message):
        if block.kind in ("code", "other") or not is_prose(block.text):
            continue
        texts = (without_opener(text) for text in language.split_sentences(block.text))
        said = [language.sentence(language.capitalized(text)) for text in texts if text]
        stated = [s for s in said if not is_question(s.text) and len(s.terms) >= 2]
        passage = paragraph(stated)
        if len(passage.text) > LONGEST:
            continue
        if rules := [at for at, sentence in enumerate(stated) if is_rule(sentence)]:
            yield "rule", _around(stated, rules[0])
        elif passage.cues & {Cue.ONE_OFF, Cue.HEDGE}:
            continue
        elif any(s.cues & {Cue.WISH, Cue.CHOICE} and not _reports(s) for s in stated):
            yield "wish", passage
        elif passage.cues & {Cue.REASON, Cue.DIAGNOSIS} and Cue.PERSONAL not in passage.cues:
            told = paragraph(sentence for sentence in stated if not _is_a_task(sentence))
            if told.cues & {Cue.REASON, Cue.DIAGNOSIS}:
                yield "remark", told


def is_rule(sentence: Sentence) -> bool:
    """Whether an order is meant to outlast the task in hand."""
    cues = sentence.cues
    if Cue.ONE_OFF in cues:
        return False
    if Cue.RULE in cues or sentence.text.startswith("Remember:"):
        return True
    if _points_back(sentence):
        return False
    chooses = Cue.ALTERNATIVE in cues or ", not " in sentence.text or ", never " in sentence.text
    if Cue.PROHIBITION in cues or sentence.text.startswith("Use "):
        return chooses or bool(cues & {Cue.EVERYWHERE, Cue.REASON}) or " use " in sentence.text
    return (
        {Cue.EVERYWHERE, Cue.WISH} <= cues
        and not cues & {Cue.PERSONAL, Cue.FAULT}
        and language.specific(sentence.terms) >= 3
    )


def _points_back(sentence: Sentence) -> bool:
    return not _POINTERS.isdisjoint(language.tokens(sentence.text)[:3])


def _around(stated: list[Sentence], rule: int) -> Passage:
    """The rule and what supports it, without the orders of the day on either side."""
    before = stated[max(rule - 1, 0) : rule] if _points_back(stated[rule]) else []
    after = [s for s in stated[rule + 1 :] if is_rule(s) or not _is_a_task(s)]
    return paragraph([*before, stated[rule], *after])


def _is_a_task(sentence: Sentence) -> bool:
    order = language.is_order(sentence.text) and Cue.WISH not in sentence.cues
    return order or Cue.ONE_OFF in sentence.cues or sentence.text.startswith("Please ")


def _reports(sentence: Sentence) -> bool:
    """Whether its "should" is about what went wrong, and not about what is wanted."""
    return Cue.FAULT in sentence.cues or "should have been" in sentence.text
