"""The title of a session, and what it set out to do."""

import re
from collections.abc import Sequence
from itertools import islice

from cxp.model import Memory, Session, Turn
from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.cleaning import is_prose, without_opener
from cxp.summarize.builtin.markdown import blocks, plain
from cxp.summarize.builtin.titles import LONGEST, shortened

_LONGEST_TITLE = 120
_ATTACHMENT = re.compile(r"\[(?:Image|Pasted text)[^\]]{0,40}\] ?|https?://\S{1,300}$")
_LONGEST_GOAL = 240
_REQUESTS = 3  # how many of the user's first messages may state the goal
_COURTESY = re.compile(
    rf"^(?:(?:{'|'.join(words.phrases(words.COURTESIES))})(?:[,:!]? |:$|(?<=[^ -~]))){{1,4}}",
    re.IGNORECASE,
)
_PLAN_LABEL = re.compile(r"^(?:implementation )?plan ?[:—-] ?", re.IGNORECASE)


def session_title(session: Session, start: int, asked: str, insights: Sequence[Memory]) -> str:
    """The agent's own title, or the heading of the plan, or of a top insight on what was asked."""
    requests = _requests(session.turns, start)
    own = plain(" ".join((session.title or "").split())[:400])
    # Some agents use the first words of the first prompt as a title.
    copied = any(plain(turn.text[:400]).startswith(own.rstrip(".…")) for turn in requests)
    if " " not in own and own.count("-") > 1:  # a name made for a branch or a file
        own = language.capitalized(own.replace("-", " "))
    wanted = language.terms(asked)

    def distance(insight: Memory) -> int:
        return (len(insight.title) > LONGEST) - min(len(language.terms(insight.title) & wanted), 2)

    options = (
        "" if copied or len(own) > LONGEST or (start and insights) else own,
        *(_plan_heading(turn) for turn in requests[:1]),
        *(insight.title for insight in sorted(insights[:4], key=distance)),
        own,
        shortened(asked.rstrip(".")),
    )
    return shortened(next(filter(None, options), "Untitled session"), _LONGEST_TITLE)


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
    """The sentences of the first paragraph that is not a paste."""
    paragraphs = (b.text for b in blocks(request[:2000]) if b.kind == "paragraph")
    prose = islice((text for text in paragraphs if is_prose(text)), 1)
    sentences = (without_opener(s) for text in prose for s in language.split_sentences(text))
    return [ask for sentence in sentences if (ask := _as_order(sentence))]


def _as_order(sentence: str) -> str:
    """Turn "can you fix the build?" into "Fix the build."."""
    sentence = _ATTACHMENT.sub("", sentence).strip()
    text = _COURTESY.sub("", sentence).rstrip(":：\\ ")
    if not language.terms(text):
        return ""
    if not sentence.startswith(text):
        text = text.rstrip("? ")
    closed = text.endswith((".", "?", "!", "。", "？", "！"))
    return language.capitalized(text) + (
        "" if closed else "。" if language.is_chinese(text) else "."
    )
