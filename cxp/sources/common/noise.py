"""Separate what a person typed from what the agent wrapped around it."""

import re
from functools import cache

REFUSED = (
    "The user doesn't want to",
    "The user denied this",
    "The user rejected",
    "Permission for this tool use was denied",
    "Tool use was cancelled by the user",
)
FEEDBACK = r"(?:the user said|the following reason[^:\n]*|[Ff]eedback):"


@cache
def _opening(tags: tuple[str, ...]) -> re.Pattern[str]:
    # A tag in backticks is someone talking about it.
    return re.compile(rf"(?<!`)<({'|'.join(tags)})(?:\s[^<>]*)?>")


def split_spans(text: str, tags: tuple[str, ...]) -> tuple[str, list[str]]:
    """The text without these elements, and the elements.

    One that is never closed counts only if nothing was typed before it.
    """
    if not tags or "<" not in text:
        return text, []
    kept, spans = "", []
    unclosed: set[str] = set()
    done = position = 0
    while match := _opening(tags).search(text, position):
        position = match.end()
        end = -1 if match[1] in unclosed else _end(text, match)
        if end < 0:
            leads = not unclosed and not (kept + text[done : match.start()]).strip()
            unclosed.add(match[1])
            if not leads or text[position : position + 1] == " ":
                continue
            end = len(text)
        kept += text[done : match.start()]
        spans.append(text[match.start() : end])
        done = position = end
    return kept + text[done:], spans


def _end(text: str, opening: re.Match[str]) -> int:
    if opening[0].endswith("/>"):
        return opening.end()
    closing = f"</{opening[1]}>"
    end = text.find(closing, opening.end())
    return end + len(closing) if end >= 0 else -1


def without(text: str, *tags: str) -> str:
    return split_spans(text, tags)[0]


def inside(text: str, tag: str) -> str:
    """What the outermost such element holds; empty if there is none."""
    opening = _opening((tag,)).search(text)
    if not opening:
        return ""
    end = text.rfind(f"</{tag}>", opening.end())
    return text[opening.end() : end if end >= 0 else None].strip()


def each_inside(text: str, *tags: str) -> list[str]:
    """What each of these elements holds."""
    return [
        inside(span, tag) for span in split_spans(text, tags)[1] for tag in tags if _is(span, tag)
    ]


def _is(span: str, tag: str) -> bool:
    return _opening((tag,)).match(span) is not None


def refusal(output: str) -> str | None:
    """What the user said on refusing a tool call, if anything; None if they did not refuse it."""
    if not output.startswith(REFUSED):
        return None
    said = "".join(re.split(FEEDBACK, output, maxsplit=1)[1:])
    said = said.partition("\n\nNote: The user's next message")[0]
    return inside(said, "feedback") or said
