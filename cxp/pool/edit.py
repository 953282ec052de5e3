"""Change one memory in a file and leave every other line as it was."""

import re
from pathlib import Path

from msgspec.structs import replace

from cxp.model import CxpError, Memory, NotFound
from cxp.pool import disk, legacy, syntax
from cxp.pool.page import FORMAT, Page, renamed
from cxp.pool.parse import has_format, parse, read_text, sections
from cxp.pool.render import attributes, render_memory

_ECHO = 0.6  # the share of a heading's words that make it a restatement


def rewrite(folder: Path, name: str, memory_id: str, new: Memory | None) -> Page:
    """Put `new` in the place of that memory, or remove it. Returns the page as it now is."""
    path = disk.inside(folder, name)
    text = read_text(path)
    page = parse(text, name)
    places = [number for number, memory in enumerate(page.memories) if memory.id == memory_id]
    if not places:
        raise NotFound(f"{name} no longer holds {memory_id}")
    keys, body = syntax.split_front_matter(text)
    head, lines = text[: len(text) - len(body)], body.split("\n")
    if not keys and legacy.recognizes(name, body):
        if new:
            raise CxpError(f"{name} is in the original ContextPool's format; supersede it instead")
        spans = legacy.spans(lines)
    else:
        spans = sections(lines) if has_format(keys) else []
    if spans:
        for start, end in (spans[place] for place in reversed(places)):
            lines[start:end] = _section(new, page, lines[start:end]) if new else []
        text = head + "\n".join(lines).rstrip("\n") + "\n"
    elif new and new.content == page.memories[0].content:
        text = _with_keys(head, page.memories[0], new) + body
    elif new:
        text = _with_format(head, has_format(keys), "format" in keys, name)
        text += render_memory(new, page) + "\n"
    else:
        return replace(page, memories=())  # a plain note is its whole file
    disk.write(path, disk.encode_like(text, path.read_bytes()))
    emptied = not new and len(page.memories) == len(places)
    return replace(page, memories=()) if emptied else parse(text, name)


def drop_echo(folder: Path, name: str, page: Page, removed: Memory) -> str:
    """Retitle and rename a summary whose heading still says what was removed. Returns its name."""
    said = _words(f"{removed.title} {removed.content}")
    heading = (_words(text) for text in (page.title, page.intro) if text)
    echoes = any(len(words & said) > _ECHO * len(words) for words in heading)
    if page.document or (page.title and page.memories and not (echoes and page.turns)):
        return name
    title = page.memories[0].title if page.memories else "Forgotten"
    if page.title:  # a written memory has none, but its name was made from its words too
        _retitle(folder, name, title)
    disk.move(folder / name, disk.inside(folder, renamed(name, title)))
    return renamed(name, title)


def _words(text: str) -> set[str]:
    return {word[:6] for word in re.findall(r"\w{3,}", text.lower())}


def _retitle(folder: Path, name: str, title: str) -> None:
    path = disk.inside(folder, name)
    text = read_text(path)
    body = syntax.split_front_matter(text)[1]
    lines = body.split("\n")
    rest = lines[spans[0][0] :] if (spans := sections(lines)) else []
    text = text[: len(text) - len(body)] + "\n".join([f"# {title}", "", *rest])
    disk.write(path, disk.encode_like(text, path.read_bytes()))


def _section(memory: Memory, page: Page, old: list[str]) -> list[str]:
    given = syntax.parse_comment(next(filter(syntax.COMMENT.match, old), ""))
    known = attributes(memory, page)
    unknown = {key: value for key, value in given.items() if key not in known}
    return [*render_memory(memory, page, unknown).split("\n"), ""]


def _with_keys(head: str, old: Memory, new: Memory) -> str:
    """A plain note's front matter, with what has changed. Its text stays as it was written."""
    keys = ("type", "title", "importance", "tags", "files", "supersedes")
    changed = {key: getattr(new, key) for key in keys if getattr(new, key) != getattr(old, key)}
    kept = "\n".join(head.strip().split("\n")[1:-1]) + "\n"
    for key in changed:
        kept = re.sub(rf"(?im)^{key}\s*:.*\n(?:[ \t-].*\n)*", "", kept)
    return f"---\n{kept.lstrip()}{syntax.front_matter(changed)[4:]}"


def _with_format(head: str, ours: bool, taken: bool, name: str) -> str:
    """A plain note needs the format's key before it can hold an id and earlier wordings."""
    if ours:
        return head
    if taken:
        raise CxpError(f"{name} uses the key `format` for something else; edit it by hand")
    rest = head.lstrip().partition("\n")[2] or "---\n"
    return f"---\nformat: {FORMAT}\n{rest}"
