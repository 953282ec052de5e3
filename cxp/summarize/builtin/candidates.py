"""Gather what a session offers: every passage, with who said it and in which exchange."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from cxp.model import Turn
from cxp.summarize.builtin import language
from cxp.summarize.builtin.cleaning import is_prose, is_question, without_opener
from cxp.summarize.builtin.exchanges import Exchange, exchanges
from cxp.summarize.builtin.markdown import blocks
from cxp.summarize.builtin.passages import LONGEST, Passage, joined, paragraph, passages
from cxp.summarize.builtin.words import Cue

Voice = Literal[
    "rule",  # the user says how things are always done
    "wish",  # the user corrects the agent, or says what they require
    "brief",  # a plan, a review or another long text from the user
    "answer",  # the assistant's last message of an exchange
    "aside",  # the assistant, in the middle of the work
    "report",  # a subagent
]

_TYPED = 700  # a longer message from the user is a document, not a remark
_SHORT_QUESTION = 160


class Candidate(Struct, frozen=True):
    passage: Passage
    voice: Voice
    turn: int
    place: int  # among the passages of its message, from 0
    exchange: Exchange
    cues: frozenset[Cue]
    terms: frozenset[str]


def candidates(turns: Sequence[Turn], start: int) -> Iterator[Candidate]:
    for exchange in exchanges(turns):
        for at in range(max(exchange.first, start), exchange.end):
            for place, (voice, passage) in enumerate(_said(turns[at], at, exchange)):
                cues = passage.cues | (
                    language.cues(passage.heading)
                    & {Cue.DIAGNOSIS, Cue.REMEDY, Cue.PROPOSAL, Cue.CHOICE, Cue.RISK}
                )
                yield Candidate(passage, voice, at, place, exchange, cues, passage.terms)


def _said(turn: Turn, at: int, exchange: Exchange) -> list[tuple[Voice, Passage]]:
    if turn.role == "assistant":
        voice: Voice = "answer" if at == exchange.answer else "aside"
        found = passages(turn.text)
        if found and (voice == "answer" or at == exchange.first + 1):
            found[0] = _with_question(found[0], exchange)
        return [(voice, passage) for passage in found]
    if turn.kind == "report":
        return [("report", passage) for passage in passages(turn.text)]
    if turn.role != "user":
        return []
    if turn.kind == "plan" or len(turn.text) > _TYPED:
        return [("brief", passage) for passage in passages(turn.text, pasted=True)]
    return list(_remarks(turn.text))


def _with_question(answer: Passage, exchange: Exchange) -> Passage:
    """Put a short question before an answer that means nothing without it."""
    question = " ".join(exchange.request.split())
    leans = answer.dangles or "it" in language.tokens(answer.text)[:3]
    fits = len(question) <= min(_SHORT_QUESTION, LONGEST - len(answer.text) - 2)
    if not (leans and fits and is_question(question)):
        return answer
    text = language.capitalized(without_opener(question))
    asked = language.Sentence(text, frozenset(), language.terms(text))
    return joined(paragraph([asked]), answer) if len(asked.terms) >= 3 else answer


def _remarks(message: str) -> Iterator[tuple[Voice, Passage]]:
    """A rule or a requirement, with the sentences beside it that give its reason."""
    for block in blocks(message):
        if block.kind in ("code", "other") or not is_prose(block.text):
            continue
        texts = (without_opener(text) for text in language.split_sentences(block.text))
        said = [language.sentence(language.capitalized(t)) for t in texts if t]
        stated = [s for s in said if not is_question(s.text) and len(s.terms) >= 2]
        passage = paragraph(stated)
        if len(passage.text) > LONGEST:
            continue
        if Cue.RULE in passage.cues:
            yield "rule", _from(passage, Cue.RULE)
        elif passage.cues & {Cue.WISH, Cue.CHOICE}:
            yield "wish", passage
        elif Cue.REASON in passage.cues and Cue.PERSONAL not in passage.cues:
            yield "brief", passage


def _from(passage: Passage, cue: Cue) -> Passage:
    """Leave out the order of the day that comes before a rule, unless the rule points at it."""
    at = next(n for n, sentence in enumerate(passage.sentences) if cue in sentence.cues)
    points_back = {"it", "that", "this", "them"} & set(
        language.tokens(passage.sentences[at].text)[:4]
    )
    return paragraph(passage.sentences[max(at - 1, 0) if points_back else at :])
