"""Records to markdown."""

from collections.abc import Mapping
from datetime import datetime

import msgspec

from cxp.model import Memory, Wording
from cxp.pool import syntax
from cxp.pool.page import FORMAT, Page

# What a memory takes from its page, unless it says otherwise.
INHERITED = ("agent", "author", "user", "conversation", "commit")


def render(page: Page) -> str:
    keys = {
        "format": FORMAT,
        "id": page.id,
        "forgotten": page.forgotten,
        "supersedes": _links(page.supersedes),
        "agent": page.agent,
        "session": page.session,
        "turns": _span(page.turns),
        "summarizer": page.summarizer,
        "document": page.document,
        "author": page.author,
        "user": page.user,
        "conversation": page.conversation,
        "branch": page.branch,
        "commit": page.commit,
        "created": page.created,
        "tags": page.tags,
    }
    blocks = [
        f"# {_one_line(page.title)}" if page.title.strip() else "",
        syntax.escape(page.intro.strip()),
        *(render_memory(memory, page) for memory in page.memories),
    ]
    body = "\n\n".join(filter(None, blocks))
    return syntax.front_matter(keys) + (f"{body}\n" if body else "")


def render_memory(memory: Memory, page: Page, unknown: Mapping[str, str] | None = None) -> str:
    """One section. `unknown` holds attributes that another version wrote, which are kept."""
    head = [
        f"## {memory.type}: {_one_line(memory.title)}",
        syntax.comment({**attributes(memory, page), **(unknown or {})}),
        *map(_earlier, memory.earlier),
    ]
    errors = filter(None, map(str.strip, (memory.error or "").split("\n")))
    fields = [f"- Error: {syntax.code(line)}" for line in errors]
    if memory.files:
        fields.append(f"- Files: {', '.join(syntax.code(_one_line(f)) for f in memory.files)}")
    blocks = ("\n".join(head), syntax.escape(memory.content.strip()), "\n".join(fields))
    return "\n\n".join(filter(None, blocks))


def attributes(memory: Memory, page: Page) -> dict[str, str]:
    links = {old: memory.supersedes_since.get(old) for old in memory.supersedes}
    own = {key: getattr(memory, key) for key in INHERITED}
    return {
        "id": memory.id,
        "importance": str(memory.importance),
        "turns": _span(memory.turns),
        "at": _time(memory.created),
        "valid_from": _time(memory.valid_from),
        "supersedes": ",".join(_links(links)),
        "superseded_by": ",".join(memory.superseded_by),
        "tags": "" if memory.tags == page.tags else syntax.attribute(memory.tags) or ",",
        **{
            key: syntax.attribute([value]) if value and value != getattr(page, key) else ""
            for key, value in own.items()
        },
    }


def _earlier(wording: Wording) -> str:
    record = msgspec.json.encode(wording).decode().replace(">", "\\u003e")
    return f"<!-- cxp:earlier {record} -->"


def _links(links: Mapping[str, datetime | None]) -> list[str]:
    return [f"{old}@{_time(since)}" if since else old for old, since in links.items()]


def _span(turns: tuple[int, int] | None) -> str:
    return f"{turns[0]}-{turns[1]}" if turns else ""


def _time(time: datetime | None) -> str:
    return syntax.time_text(time) if time else ""


def _one_line(text: str) -> str:
    return " ".join(text.split())
