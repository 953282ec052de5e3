"""The title of a session, and what it set out to do."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from cxp.model import Memory, Session, Turn
from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.clauses import COMFORTABLE
from cxp.summarize.builtin.cleaning import is_prose, is_question, without_opener
from cxp.summarize.builtin.markdown import blocks, plain
from cxp.summarize.builtin.titles import best_title, shortened
from cxp.summarize.builtin.words import Cue

_LONGEST_TITLE = 120
_ATTACHMENT = re.compile(r"\[(?:Image|Pasted text)[^\]]{0,40}\] ?|https?://\S{1,300}$")
_LINK = re.compile(r"https?://\S{1,300}")
_POINTERS = frozenset({"this", "that", "these", "it"})
_LONGEST_REQUEST = 320
_LATER_REQUEST = 160
_TYPED = 700  # a longer message is mostly a paste
_OPENING_REQUESTS = 3
_MOST_REQUESTS = 16  # how many of the user's messages are read for the goal
_STEERING = frozenset({Cue.PROCESS, Cue.BACKWARD, Cue.DANGLING, Cue.HEDGE, Cue.COMPLAINT})
_COURTESY = re.compile(
    rf"^(?:(?:{'|'.join(words.phrases(words.COURTESIES))})(?:[,:!]? |:$|(?<=[^ -~]))){{1,4}}",
    re.IGNORECASE,
)
_PLAN_LABEL = re.compile(r"^(?:implementation )?plan ?[:—-] ?", re.IGNORECASE)


def session_title(
    session: Session, start: int, asked: str, insights: Sequence[Memory], topics: Sequence[str]
) -> str:
    """The heading of the plan, the agent's own title, or that of the most central insight."""
    opening = [turn for turn in session.turns[start:] if turn.role == "user"][:_OPENING_REQUESTS]
    own = plain(" ".join((session.title or "").split())[:400])
    # Some agents use the first words of the first prompt as a title.
    copied = any(plain(turn.text[:400]).startswith(own.rstrip(".…")) for turn in opening)
    if " " not in own and own.count("-") > 1:  # a name made for a branch or a file
        own = language.capitalized(own.replace("-", " "))
    subject = language.terms(" ".join(topics))
    # An agent names a session when it begins, and the work may have gone elsewhere.
    outgrown = len(insights) > 2 and not language.terms(own) & subject
    options = (
        "" if copied or outgrown or len(own) > COMFORTABLE or (start and insights) else own,
        *(_plan_heading(turn) for turn in opening[:1]),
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
    first = min(insights[:3], key=lambda insight: insight.turns or (0, 0))

    def centrality(insight: Memory) -> float:
        terms = language.terms(insight.title)
        shared = 1.5 * min(language.specific(terms & asked), 3) + 0.5 * len(terms & subject)
        early = 1.5 * (insight is first)  # it is the likeliest to answer the request
        clear = min(best_title([insight.title])[0], 3.0) - len(insight.title) / 60
        return shared + early + clear + insight.importance

    return max(insights[:3], key=centrality).title


def requests(turns: Sequence[Turn], start: int, subject: frozenset[str]) -> list[str]:
    """The first request that a stranger could follow, and up to two on the page's other topics."""
    asked = [turn for turn in turns[start:] if turn.role == "user"][:_MOST_REQUESTS]
    for at, turn in enumerate(asked[:_OPENING_REQUESTS]):
        first = _gist(turn, sentences=2)
        terms = language.terms(first)
        if first and (at == 0 or language.specific(terms & subject) or len(terms) >= 8):
            typed = (t for t in asked[at + 1 :] if len(t.text) < _TYPED or t.kind == "plan")
            return [first, *_other_topics([_gist(t, sentences=1) for t in typed], terms, subject)]
    return []


def _other_topics(asked: list[str], said: frozenset[str], subject: frozenset[str]) -> list[str]:
    found: dict[str, int] = {}
    for request in asked:
        terms = language.terms(request)
        relevance = language.specific(terms & subject)
        if relevance >= 2 and language.specific(terms - said) >= 3 and _reads_alone(request):
            found[request] = relevance
            said |= terms
    best = sorted(found, key=lambda request: -found[request])[:2]
    return [request for request in found if request in best]


def _reads_alone(request: str) -> bool:
    clean = request[0].isalpha() and len(request) <= _LATER_REQUEST and not _LINK.search(request)
    return clean and not language.cues(request) & _STEERING


def _gist(turn: Turn, sentences: int) -> str:
    """What a message asks for, if that can be told without the rest of the conversation."""
    heading = _plan_heading(turn)
    asks = _asks(turn.text[turn.text.find("#") :] if heading else turn.text)
    text = shortened(heading, _LONGEST_REQUEST - 1) + "." if heading else ""
    for sentence in asks[:sentences]:
        room = _LONGEST_REQUEST - len(text) - 1
        if not is_prose(sentence) or (text and len(sentence) > room):
            break
        if not (text and is_question(sentence) and _is_bare(sentence)):
            text = f"{text} {shortened(sentence, room)}".strip()
    return "" if _is_bare(text) or Cue.APPROVAL in language.cues(text) else text


def _is_bare(request: str) -> bool:
    """Whether it is like "Look at this and tell me": the subject is in a paste or a link."""
    words_alone = _LINK.sub("this", request)
    points = not _POINTERS.isdisjoint(language.tokens(words_alone)[:8])
    return language.specific(language.terms(words_alone)) < (
        7 if points else 1 if is_question(request) else 2
    )


def _plan_heading(turn: Turn) -> str:
    for block in list(blocks(turn.text[:400]))[:2]:
        if block.kind == "heading" and len(language.terms(block.text)) >= 3:
            return _PLAN_LABEL.sub("", block.text).replace("`", "")
    return ""


def _asks(request: str) -> list[str]:
    """The sentences of the first paragraph that is not a paste, with the items it introduces."""
    found = dropwhile(
        lambda b: b.kind != "paragraph" or not is_prose(b.text), blocks(request[:2000])
    )
    text = next((block.text for block in found), "")
    if text.endswith((":", "：")):
        items = takewhile(lambda block: block.kind == "item", found)
        text = f"{text} {'; '.join(item.text for item in items)}".strip()
    sentences = map(without_opener, language.split_sentences(text))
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
