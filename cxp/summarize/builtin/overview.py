"""The title of a session, and what it set out to do."""

import re
from collections.abc import Sequence

from cxp.model import Memory, Session, Turn
from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.cleaning import is_prose, without_opener
from cxp.summarize.builtin.markdown import blocks, plain
from cxp.summarize.builtin.titles import LONGEST, shortened

_LONGEST_GOAL = 240
_REQUESTS = 3  # how many of the user's first messages may state the goal
_COURTESY = re.compile(
    rf"^(?:(?:{'|'.join(words.phrases(words.COURTESIES))})(?:[,:!]? |:$|(?<=[^ -~]))){{1,4}}",
    re.IGNORECASE,
)
_PLAN_LABEL = re.compile(r"^(?:implementation )?plan ?[:—-] ?", re.IGNORECASE)


def session_title(session: Session, start: int, insights: Sequence[Memory]) -> str:
    """The agent's own title, or the heading of the plan, or the title of the best insight."""
    requests = _requests(session.turns, start)
    own = plain(" ".join((session.title or "").split())[:400])
    # Some agents use the first words of the first prompt as a title.
    copied = any(plain(turn.text[:400]).startswith(own.rstrip(".…")) for turn in requests)
    options = (
        "" if copied or len(own) > LONGEST or (start and insights) else own,
        *(_plan_heading(turn) for turn in requests[:1]),
        *(insight.title for insight in insights[:1]),
        own,
        goal(session.turns, start).rstrip("."),
    )
    return shortened(next(filter(None, options), "Untitled session"))


def goal(turns: Sequence[Turn], start: int) -> str:
    """The first one or two sentences of the first request that says something."""
    for turn in _requests(turns, start):
        if heading := _plan_heading(turn):
            return shortened(heading, _LONGEST_GOAL - 1) + "."
        text = ""
        for sentence in _asks(turn.text)[:2]:
            if len(text) + len(sentence) >= _LONGEST_GOAL:
                break
            text = f"{text} {sentence}".strip()
        if len(language.terms(text)) >= 3:
            return text
    return ""


def _requests(turns: Sequence[Turn], start: int) -> list[Turn]:
    return [turn for turn in turns[start:] if turn.role == "user"][:_REQUESTS]


def _plan_heading(turn: Turn) -> str:
    for block in list(blocks(turn.text[:400]))[:2]:
        if block.kind == "heading" and len(language.terms(block.text)) >= 3:
            return _PLAN_LABEL.sub("", block.text).replace("`", "")
    return ""


def _asks(request: str) -> list[str]:
    prose = (b.text for b in blocks(request[:2000]) if b.kind == "paragraph" and is_prose(b.text))
    sentences = (without_opener(s) for text in prose for s in language.split_sentences(text))
    return [ask for sentence in sentences if (ask := _as_order(sentence))]


def _as_order(sentence: str) -> str:
    """Turn "can you fix the build?" into "Fix the build."."""
    text = _COURTESY.sub("", sentence).rstrip(":：\\ ")
    if not language.terms(text):
        return ""
    if text != sentence:
        text = text.rstrip("? ")
    closed = text.endswith((".", "?", "!", "。", "？", "！"))
    return language.capitalized(text) + ("" if closed else ".")
