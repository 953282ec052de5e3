"""Gather what a session offers: every passage, with who said it and in which exchange."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from cxp.model import Turn
from cxp.summarize.builtin import language
from cxp.summarize.builtin.cleaning import is_question, without_opener
from cxp.summarize.builtin.exchanges import Exchange
from cxp.summarize.builtin.passages import LONGEST, Passage, joined, paragraph, passages
from cxp.summarize.builtin.remarks import remarks
from cxp.summarize.builtin.words import Cue

Voice = Literal[
    "rule",  # the user says how things are always done
    "wish",  # the user corrects the agent, or says what they require
    "remark",  # the user explains something in passing
    "brief",  # a plan, a review or another long text from the user
    "answer",  # the assistant's last message of an exchange
    "aside",  # the assistant, in the middle of the work
    "report",  # a subagent
]

_TYPED = 700  # a longer message from the user is a document, not a remark
_SHORT_ASIDE = 90  # less than this only says what comes next
_REPORT_END = 1200
_SHORT_QUESTION = 160
# What a heading says of the text under it.
_INHERITED = frozenset({Cue.DIAGNOSIS, Cue.REMEDY, Cue.PROPOSAL, Cue.CHOICE})
_TRIAL = frozenset({Cue.EXPERIMENT})


class Candidate(Struct, frozen=True):
    passage: Passage
    voice: Voice
    turn: int
    place: int  # among the passages of its message, from 0
    exchange: Exchange
    offers_a_choice: bool  # its message ends by asking the user to choose
    cues: frozenset[Cue]
    terms: frozenset[str]


def candidates(turns: Sequence[Turn], spans: Sequence[Exchange], start: int) -> Iterator[Candidate]:
    for exchange in spans:
        for at in range(max(exchange.first, start), exchange.end):
            offers = turns[at].role == "assistant" and _offers_a_choice(turns[at].text)
            trial: frozenset[Cue] = frozenset()  # what follows an experiment are its outcomes
            for place, (voice, passage) in enumerate(_said(turns[at], at, exchange)):
                trial = (trial if voice == "answer" else frozenset()) | passage.cues & _TRIAL
                cues = passage.cues | trial | (language.cues(passage.heading) & _INHERITED)
                if place == 0:  # "Found the bug." is cut, but says what comes next
                    cues |= language.cues(turns[at].text[:40]) & {Cue.DIAGNOSIS}
                yield Candidate(passage, voice, at, place, exchange, offers, cues, passage.terms)


def _offers_a_choice(message: str) -> bool:
    if "?" not in message[-300:]:
        return False
    ending = language.split_sentences(message[-300:].replace("\n", ". "))
    return any(is_question(s) and {"which", "or"} & set(language.tokens(s)) for s in ending)


def _said(turn: Turn, at: int, exchange: Exchange) -> list[tuple[Voice, Passage]]:
    if turn.role == "assistant":
        voice: Voice = "answer" if at == exchange.answer else "aside"
        if voice == "aside" and _is_running_commentary(turn.text, at > exchange.first_edit):
            return []
        found = passages(turn.text)
        if found and (voice == "answer" or at == exchange.first + 1):
            found[0] = _with_question(found[0], exchange)
        return [(voice, passage) for passage in found]
    if turn.kind == "report":  # the rest is a tour of the code, and the parent repeats what matters
        found = passages(_conclusions(turn.text))
        return [("report", passage) for passage in found if Cue.DIAGNOSIS in passage.cues]
    if turn.role != "user":
        return []
    if turn.kind == "plan" or len(turn.text) > _TYPED:
        return [("brief", passage) for passage in passages(turn.text, pasted=True)]
    return list(remarks(turn.text))


def _is_running_commentary(aside: str, editing: bool) -> bool:
    """Most of an agent's messages are, and telling so early saves reading them closely."""
    if language.width(aside) < _SHORT_ASIDE:
        return True
    return editing and not language.cues(aside) & {Cue.DIAGNOSIS, Cue.REASON, Cue.TRAP}


def _with_question(answer: Passage, exchange: Exchange) -> Passage:
    """Put a short question before an answer that means nothing without it."""
    question = " ".join(exchange.request.split())
    leans = (
        answer.dangles
        or answer.text.startswith("Because ")
        or "it" in language.tokens(answer.text)[:3]
    )
    fits = len(question) <= min(_SHORT_QUESTION, LONGEST - len(answer.text) - 2)
    if not (leans and fits and is_question(question)):
        return answer
    text = language.capitalized(without_opener(question))
    asked = language.Sentence(text, frozenset(), language.terms(text))
    return (
        joined(paragraph([asked]), answer)
        if len(asked.terms) >= 1 + (not asked.text.startswith("Why "))
        else answer
    )


def _conclusions(report: str) -> str:
    """A long report concludes at its start or its end; the middle is a tour of the code."""
    if len(report) <= 2 * _REPORT_END:
        return report
    head = report[:_REPORT_END].rpartition("\n")[0]
    tail = report[-_REPORT_END:].partition("\n\n")[2]
    return head if "```" in tail or "```" in head else f"{head}\n\n{tail}"
