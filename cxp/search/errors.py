"""Error messages, apart from what differs each time they happen: frames, folders, lines and ids."""

import re
from functools import lru_cache

_WORDS = r"(?:error|exception|fatal|panic|traceback|failed)"
_PASTED = re.compile(
    rf"{_WORDS}(?::|\[| [A-Z]+\d+:| \(most recent)|^[ \t]+at \S.*:\d|\bERR!|panicked at",
    re.IGNORECASE | re.MULTILINE,
)
_COMPLAINT = re.compile(
    rf"{_WORDS}|\berr\b|cannot|can't|could not|unable to|not found|denied|refused|no such|invalid",
    re.IGNORECASE,
)
_FRAME = re.compile(r"\s+(?:at \S|File \")|\s*\S+:\d+ \+0x|Traceback \(|goroutine \d|[\s^~]*$")
_FOLDERS = re.compile(r"(?<![\w.@~:/\\-])(?:[A-Za-z]:|~)?(?:[/\\][\w.@-]+)+[/\\]")
_IDS = re.compile(
    r"\b\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z?|\b(?:0x)?(?=[a-f-]{0,40}\d)[0-9a-f-]{7,}\b"
    r"|:\d+\b|\bline \d+"
)
_PLACE = re.compile(r"(?<![\w./\\-])[\w./\\-]+(?:\.\w+|file)(?::\d+|\(\d+,\d+\))")
_COLOUR = re.compile(r"\x1b?\[[\d;]+m")
# A name such as react-dom is one word. Of the numbers, only an HTTP status says much.
_WORD = re.compile(r"\b[^\W\d]\w*(?:[./-]\w+)*|\b[45]\d\d\b")
_LINE_LIMIT = 500
# What a thousand unrelated failures all say.
_COMMON = """
a an and at be by can cannot code command could denied directory err error errno errors exception
exit exited failed failure fail fatal file for found from in is line make no non not npm occurred
of on open or panic permission process returned run script status such t test tests the to unable
was with zero enoent elifecycle build assertionerror assert false true typeerror valueerror e
expected equal received got but actual warning undefined null nil pointer read reading property
properties segmentation fault core dumped timed out timeout
"""
_COMMON_WORDS = frozenset(_COMMON.split())
_LEAST_WORDS, _LEAST_TELLING = 3, 2


def is_pasted(text: str) -> bool:
    """Whether this is a program's output, and not a question that mentions an error."""
    return bool(_PASTED.search(text) or ("\n" in text.strip() and _COMPLAINT.search(text)))


def gist(output: str) -> str:
    """The lines that complain, or else all but the frames, without their particulars."""
    lines = _lines(output)
    said = [line for line in lines if _COMPLAINT.search(line)] if len(lines) > 2 else lines
    return _IDS.sub("", _FOLDERS.sub("", "\n".join(dict.fromkeys(said or lines))))


def same_failure(output: str, error: str, explanation: str) -> bool:
    """Whether `output` has the last telling line of `error`, or else `explanation` quotes it."""
    seen = _worded(output)
    known = [wording for _, wording in _worded(error) if _is_telling(wording)]
    if known:
        return any(known[-1] in own for _, own in seen)
    quoted = "\n".join(wording for _, wording in _worded(explanation))
    complaints = (own for line, own in seen if _COMPLAINT.search(line) and _is_telling(own))
    return any(own in quoted for own in complaints)


@lru_cache(maxsize=256)
def _worded(text: str) -> list[tuple[str, str]]:
    return [(line, _wording(line)) for line in _lines(text)]


def _lines(output: str) -> list[str]:
    lines = (line[:_LINE_LIMIT] for line in _COLOUR.sub("", output).splitlines())
    return [line for line in lines if not _FRAME.match(line)]


def _wording(line: str) -> str:
    bare = _IDS.sub(" ", _PLACE.sub(" ", _FOLDERS.sub("", line)))
    return f" {' '.join(_WORD.findall(bare.lower()))} "


def _is_telling(wording: str) -> bool:
    words = wording.split()
    rare = {*words} - _COMMON_WORDS
    named = any("_" in word.strip("_") for word in rare)  # such as KeyError: 'tax_region'
    return len(words) + named >= _LEAST_WORDS and len(rare) >= _LEAST_TELLING
