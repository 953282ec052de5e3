"""Read a message as blocks: headings, paragraphs, list items and code."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from cxp.summarize.builtin import language, words

Kind = Literal["heading", "paragraph", "item", "subitem", "code", "other"]

# No prose has lines as long as this; cutting them bounds the work of every pattern.
_LONGEST_LINE = 3000

_EXTENSIONS = frozenset(words.EXTENSIONS.split())
_HEADING = re.compile(r"#{1,6} +(.+)|\*\*([^*]{1,100})\*\*:?$")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)]) +(?:\[[ x]\] +)?")
# Numbers and grades place a point in a list that the reader will not have.
_GRADE = r"(?:critical|high|medium|low|minor|major|nit|fixed|required|p[0-3])"
_COUNTED = r"(?:step|fix|bug|issue|problem|finding|phase|part) #?(?:\d{1,2}|[A-D])"
_NUMBERED = re.compile(
    rf"^(?:(?:{_COUNTED}|{_GRADE})(?:[.:]| [—–-]) +|[#`]?\d{{1,2}}[.:)]`? +"
    rf"|Q\d{{1,2}}(?::| [—–-]) |#\d \([\w ]{{1,30}}\): |\[{_GRADE}\] )+",
    re.IGNORECASE,
)
_IN_A_LIST = re.compile(
    rf" (?:\((?:{_COUNTED}|{_GRADE})\)|(?:in|from) step \d\b(?![.-]\w)|#\d(?=:))", re.IGNORECASE
)
_LINK = re.compile(r"(`[^`\n]{1,300}`)|!?\[([^\[\]\n]{1,200})\]\([^()\s]{1,400}\)")
# Line numbers are out of date after the next edit.
_LINES = r"~?[Ll]ines? ~?\d[\d ,~/–-]{0,30}(?<=\d)"
_LINE_NUMBER = re.compile(
    rf" ?[(（](?:around |at )?{_LINES}(?: (?:in|and) [^()]{{1,60}})?[)）]"
    rf"|^{_LINES}(?::| [—–-]) |(?:,| at| on|(?<=`)) {_LINES}"
    rf"|^{_LINES} \(([^()]{{1,60}})\)"
)
_FILE_LINE = re.compile(r"(\.[a-z]{1,5}):\d{1,5}(?:[–-]\d{1,5})?(?: and :[\d–-]{1,11})?(?![\d/:])")
_SAME_FILE = re.compile(r"( [\w/-]{1,120}\.[a-z]{1,5}) and\1\b")  # two lines of one file
_EMPHASIS = re.compile(r"(`[^`\n]{1,300}`)|\*\*|(?<![\w*])\*(\w[^*\n]{0,80}\w)\*(?![\w*])")
_PICTURE = re.compile("[\u2600-\u27bf\u2b50\ufe0f\U0001f300-\U0001faff] ?")


class Block(Struct, frozen=True, gc=False):
    kind: Kind
    text: str


def plain(text: str) -> str:
    """One line without emphasis, links, emoji or line numbers. Code spans stay."""
    if "](" in text:
        text = _LINK.sub(lambda match: match[1] or match[2], text)
    if "*" in text:
        text = _EMPHASIS.sub(lambda match: match[1] or match[2] or "", text)
    if not text.isascii():
        text = _PICTURE.sub("", text)
    text = " ".join(text.split())
    if number := _NUMBERED.match(text):
        text = language.capitalized(text[number.end() :])
    if "(" in text or "#" in text or "step " in text:
        text = _IN_A_LIST.sub("", text)
    if "ine " in text or "ines " in text:
        text = _LINE_NUMBER.sub(lambda match: match[1] or "", text)
    shorter = _FILE_LINE.sub(_without_line, text) if ":" in text else text
    return _SAME_FILE.sub(r"\1", shorter) if shorter != text else text


def _without_line(match: re.Match[str]) -> str:
    return match[1] if match[1][1:] in _EXTENSIONS else match[0]  # a host keeps its port


def blocks(message: str) -> Iterator[Block]:
    lines = iter(message.splitlines())
    wrapped: list[str] = []
    kind: Kind = "paragraph"
    for line in lines:
        text = line.strip()
        if wrapped and _continues(wrapped[-1], text):
            wrapped.append(text)
            continue
        if wrapped:
            yield _block(kind, " ".join(wrapped))
            wrapped = []
        if text.startswith(("```", "~~~")):
            yield Block("code", _fenced(lines, text[:3], line.index(text[0])))
        elif text.startswith(("|", ">", "---", "===", "<", "::")):
            yield Block("other", "")
        elif heading := _HEADING.match(text):
            yield _block("heading", heading[1] or heading[2])
        elif item := _ITEM.match(text):
            kind, wrapped = "subitem" if line[:2].isspace() else "item", [text[item.end() :]]
        elif text:
            kind, wrapped = "subitem" if line[:3].isspace() else "paragraph", [text]
    if wrapped:
        yield _block(kind, " ".join(wrapped))


def _block(kind: Kind, text: str) -> Block:
    return Block(kind, plain(text)) if len(text) <= _LONGEST_LINE else Block("other", "")


def _continues(previous: str, line: str) -> bool:
    """Whether a line carries on a sentence that was wrapped by hand."""
    if not 55 <= len(previous) <= 125 or previous.endswith((".", ":", "!", "?", "*")):
        return False
    return line[:1].islower() or line.startswith(('"', "(", "— ")) or previous.endswith(",")


def _fenced(lines: Iterator[str], fence: str, indent: int) -> str:
    code = []
    for line in lines:
        if line.strip().startswith(fence):
            break
        code.append(line[indent:] if line[:indent].isspace() else line)
    return "\n".join(code).strip("\n")
