"""The title of a session, and what it set out to do."""

import re
from collections.abc import Sequence
from itertools import islice

from cxp.model import Memory, Session, Turn
from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.cleaning import is_prose, is_question, without_opener
from cxp.summarize.builtin.markdown import blocks, plain
from cxp.summarize.builtin.titles import LONGEST, best_title, shortened
from cxp.summarize.builtin.words import Cue

_LONGEST_TITLE = 120
_ATTACHMENT = re.compile(r"\[(?:Image|Pasted text)[^\]]{0,40}\] ?|https?://\S{1,300}$")
_LINK = re.compile(r"https?://\S{1,300}")
_POINTERS = frozenset({"this", "that", "these", "it"})
_GREETING = 30
_LONGEST_GOAL = 240
_REQUESTS = 3  # how many of the user's first messages may state the goal
_COURTESY = re.compile(
    rf"^(?:(?:{'|'.join(words.phrases(words.COURTESIES))})(?:[,:!]? |:$|(?<=[^ -~]))){{1,4}}",
    re.IGNORECASE,
)
_PLAN_LABEL = re.compile(r"^(?:implementation )?plan ?[:—-] ?", re.IGNORECASE)


def session_title(
    session: Session, start: int, asked: str, insights: Sequence[Memory], topics: Sequence[str]
) -> str:
    """The heading of the plan, the agent's own title, or that of the most central insight."""
    requests = _requests(session.turns, start)
    own = plain(" ".join((session.title or "").split())[:400])
    # Some agents use the first words of the first prompt as a title.
    copied = any(plain(turn.text[:400]).startswith(own.rstrip(".…")) for turn in requests)
    if " " not in own and own.count("-") > 1:  # a name made for a branch or a file
        own = language.capitalized(own.replace("-", " "))
    subject = language.terms(" ".join(topics))
    # An agent names a session when it begins, and the work may have gone elsewhere.
    outgrown = len(insights) > 2 and not language.terms(own) & subject
    options = (
        "" if copied or outgrown or len(own) > LONGEST or (start and insights) else own,
        *(_plan_heading(turn) for turn in requests[:1]),
        _most_central(insights, language.terms(asked), subject),
        own,
        shortened(asked.rstrip(".")),
    )
    return shortened(next(filter(None, options), "Untitled session"), _LONGEST_TITLE)


def _most_central(
    insights: Sequence[Memory], asked: frozenset[str], subject: frozenset[str]
) -> str:
    """The title that has most in common with the request and with the other insights."""
    if not insights:
        return ""
    first = min(insights[:6], key=lambda insight: insight.turns or (0, 0))

    def centrality(insight: Memory) -> float:
        terms = language.terms(insight.title)
        shared = 1.5 * min(language.specific(terms & asked), 3) + 0.5 * len(terms & subject)
        early = 1.5 * (insight is first)  # it is the likeliest to answer the request
        clear = min(best_title([insight.title])[0], 3.0) - len(insight.title) / 60
        return shared + early + clear + insight.importance

    return max(insights[:6], key=centrality).title


def goal(turns: Sequence[Turn], start: int) -> str:
    """The first request that a stranger could follow, in one or two sentences."""
    for turn in _requests(turns, start):
        if heading := _plan_heading(turn):
            text = shortened(heading, _LONGEST_GOAL - 1) + "."
            why = _asks(turn.text[turn.text.find("#") :])[:1]
            return " ".join([text, *(s for s in why if len(text) + len(s) < _LONGEST_GOAL)])
        text = ""
        for sentence in _asks(turn.text)[:2]:
            if len(text) + len(sentence) >= _LONGEST_GOAL or not is_prose(sentence):
                break
            if not (text and sentence.endswith(("?", "？")) and _is_bare(sentence)):
                text = f"{text} {sentence}".strip()
        if not _is_bare(text) and Cue.APPROVAL not in language.cues(text):
            return text
        if len(turn.text) > _GREETING:
            break  # what comes next only steers the work
    return ""


def _is_bare(request: str) -> bool:
    """Whether it is like "Look at this and tell me": the subject is in a paste or a link."""
    words_alone = _LINK.sub("this", request)
    points = not _POINTERS.isdisjoint(language.tokens(words_alone)[:8])
    return language.specific(language.terms(words_alone)) < (
        7 if points else 1 if is_question(request) else 2
    )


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
