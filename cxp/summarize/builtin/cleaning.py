"""Keep the statements of a paragraph, and drop the talk around them."""

import re

from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.words import Cue
from cxp.summarize.errors import named_error

_OPENERS = frozenset(words.phrases(words.OPENERS))
_LEAD_IN = re.compile(
    r"([^,.:!—–，。：！]{1,30}?) ?(?:[,.:!—–，。：！]{1,3}(?: |$)|[，。：！]| - )"
)
_SPEAKER = re.compile(
    r"(?:(?:Now )?I (?:can )?(?:see|found|noticed|confirmed) that |So (?=the |a |`)"
    r"|I(?:['’]ve| have)? (?:also |just |successfully )?"
    r"(?!assumed)(?=(?:\w{2,20}ed|made|kept|left|set|put|split|\w{0,2}wrote|written) ))"
)
_CONNECTIVE = re.compile(
    rf"(?:{'|'.join(words.phrases(words.CONNECTIVES))}),? (?=\S)", re.IGNORECASE
)
_LAST_CLAUSE = re.compile(r" [—–-] |; |, (?:so|and|but) | and (?=the tests? |all )|，")
_PREAMBLE = re.compile(r"(?:here(?:['’]s| is| are)|voici)\b", re.IGNORECASE)
_NO_STATEMENT = re.compile(
    r"[\w.\[\]]{1,80} :?= "  # a line of code
    r"|\w{1,12} (?:in|by|as) `?[0-9a-f]{7,40}`?\.$"  # "Fixed in 4f2a9c1."
    r"|(?:Closes|Fixes|Resolves) #\d+\.?$"
    r"|(?:Files?|Location|Example(?: \w{1,12})?|Status|Severity): "  # a field of a report
)
_URL = re.compile(r"https?://\S+")
_LOG_LINE = re.compile(
    r"[$❯]|\S{1,200}:\d+:\d+\b|\[(?!Image)[\w.: -]{1,40}\]|\w{0,40}(?:[Ee]rror|fatal|Exception):"
)
_SYMBOLS = re.compile(r"[{}=|<>$\\\[\]\t@]|::|\d\d:\d\d|\w/\w")

_TALK = frozenset({Cue.NARRATION, Cue.OFFER, Cue.STATUS})
_FACTUAL = frozenset({Cue.REASON, Cue.DIAGNOSIS, Cue.CHOICE, Cue.LIMIT, Cue.FAULT, Cue.PROPOSAL})


def statements(paragraph: str) -> list[Sentence]:
    """The sentences that state something, without greetings, narration, offers or questions."""
    kept: list[Sentence] = []
    orphaned = False  # "This" would seem to point at the wrong sentence
    for text in language.split_sentences(paragraph):
        sentence = _statement(text)
        if sentence and not (orphaned and Cue.DANGLING in sentence.cues):
            kept.append(sentence)
            orphaned = False
        else:
            orphaned = bool(kept) and len(text) > 30
    return kept


def without_opener(text: str) -> str:
    """Cut "Perfect!", "You're right, " and the like from the front."""
    rest = text
    for _ in range(4):
        lead = _LEAD_IN.match(rest)
        if not lead or lead[1].lower().replace("’", "'") not in _OPENERS:
            break
        rest = rest[lead.end() :].lstrip()
    if speaker := _SPEAKER.match(rest):
        rest = rest[speaker.end() :]
    return text if rest == text else language.capitalized(rest)


def without_connective(text: str) -> str:
    """Cut "However, " and the like from a sentence that has lost the one before it."""
    connective = _CONNECTIVE.match(text)
    return language.capitalized(text[connective.end() :]) if connective else text


def is_question(text: str) -> bool:
    return text.rstrip("\"')").endswith(("?", "？"))


def is_prose(text: str) -> bool:
    """False for the lines of logs and code that people paste without a fence."""
    if language.is_chinese(text):
        return True
    if _LOG_LINE.match(text) or ("rror" in text and "`" not in text and named_error(text[:200])):
        return False
    visible = language.masked(_URL.sub("link", text))
    sequence = language.tokens(visible)
    glue = sum(word in language.STOP for word in sequence)
    wordy = glue * 7 >= len(sequence) > 0 or (
        len(sequence) > 2 and not language.names_code(visible)
    )
    return wordy and len(_SYMBOLS.findall(visible)) * 5 <= len(sequence)


def _statement(text: str) -> Sentence | None:
    text = without_opener(text)
    if not text or is_question(text) or _PREAMBLE.match(text):
        return None
    sentence = language.sentence(text)
    if sentence.cues & _TALK:
        return _before_the_talk(text)
    return None if _is_filler(sentence) else sentence


def _is_filler(sentence: Sentence) -> bool:
    """Whether it is like "Good idea." or "The problem is clear.", or only chats with the user."""
    if sentence.text.endswith((":", "：")):
        return False  # what follows decides
    if _NO_STATEMENT.match(sentence.text):
        return True
    if Cue.ALL_CLEAR in sentence.cues and sentence.text.startswith(("Your ", "You ")):
        return True
    if {Cue.RETRACTION, Cue.PERSONAL} <= sentence.cues and Cue.DIAGNOSIS not in sentence.cues:
        return True
    if Cue.DANGLING in sentence.cues and " your " in sentence.text and len(sentence.terms) < 4:
        return True
    if {Cue.BACKWARD, Cue.PERSONAL} <= sentence.cues and Cue.DIAGNOSIS not in sentence.cues:
        return True
    if Cue.PERSONAL in sentence.cues and not sentence.cues & _FACTUAL and "`" not in sentence.text:
        return True
    if language.specific(sentence.terms) >= 3 and sentence.text.isascii():
        return False
    needed = 1 if language.names_code(sentence.text) else 2 if sentence.states else 3
    chatty = language.is_chinese(sentence.text) and language.width(sentence.text) < 26
    return chatty or language.specific(sentence.terms) < needed


def _before_the_talk(text: str) -> Sentence | None:
    """Save the first half of "The cache is never cleared, so let me fix that"."""
    joints = list(_LAST_CLAUSE.finditer(language.masked(text)))
    if not joints:
        return None
    head = language.sentence(text[: joints[-1].start()].rstrip(",") + ".")
    enough = len(head.terms) >= 3 or (Cue.CHANGED in head.cues and language.names_code(head.text))
    return head if enough and not (head.cues & _TALK or _is_filler(head)) else None
