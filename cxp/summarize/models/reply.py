"""What a model may answer, and how much of it is believed."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from cxp.model import TYPES, Memory, Session, Summary
from cxp.redact import redact
from cxp.summarize.errors import named_error
from cxp.summarize.models.calls import Failure, diagnose
from cxp.summarize.models.prompt import Part

T = TypeVar("T")


def _object(**properties: Any) -> dict[str, Any]:
    # The strict modes of both APIs want every key required, and take no bounds.
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_NUMBER = {"type": "integer"}
_TYPE = {"type": "string", "enum": list(TYPES)}
_INSIGHT = _object(
    type=_TYPE,
    title=_TEXT,
    content=_TEXT,
    importance=_NUMBER,
    tags=_TEXTS,
    files=_TEXTS,
    error=_TEXT,
    first_turn=_NUMBER,
    last_turn=_NUMBER,
    supersedes=_TEXTS,
)
SUMMARY_SCHEMA = _object(
    title=_TEXT, goal=_TEXT, tags=_TEXTS, insights={"type": "array", "items": _INSIGHT}
)
TYPE_SCHEMA = _object(type=_TYPE)


class Typed(Struct, frozen=True):
    type: str

    def __post_init__(self) -> None:
        if self.type not in TYPES:
            raise ValueError("Unknown type")


class Insight(Typed, frozen=True):
    title: str
    content: str
    first_turn: int
    last_turn: int
    importance: int = 5
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    error: str | None = None
    supersedes: tuple[str, ...] = ()


class Reply(Struct, frozen=True):
    insights: tuple[Insight, ...]
    title: str = ""
    goal: str = ""
    tags: tuple[str, ...] = ()


def parse(text: str, shape: type[T]) -> T:
    """Read a reply, which local models like to put after their reasoning or in a code fence."""
    body = text.strip()
    if not body.startswith("{"):
        body = body.split("</think>", 1)[-1].strip()
    if not body.startswith("{") and (fenced := re.search(r"(?s)```(?:json)?(.*)```", body)):
        body = fenced[1].strip()
    if not body.startswith("{"):
        raise Failure(*diagnose(body, "garbled", "the reply is not JSON"))
    try:
        return msgspec.json.decode(body.encode("utf-8", "replace"), type=shape, strict=False)
    except msgspec.DecodeError as error:
        raise Failure("garbled", f"the reply does not match the schema: {error}") from None


class Notes:
    """Gathers the replies to the parts of one session into its summary."""

    def __init__(self, session: Session, earlier: Sequence[Memory]) -> None:
        self._session = session
        self._roots = [session.project] if session.project else []
        self._earlier = {memory.id: memory for memory in earlier}
        self._new: dict[str, Memory] = {}  # by a passing id, with which a later part can replace it
        self._count = 0
        self._replies: list[Reply] = []

    @property
    def known(self) -> list[Memory]:
        new = (msgspec.structs.replace(memory, id=id) for id, memory in self._new.items())
        return [*self._earlier.values(), *new]

    def add(self, reply: Reply, part: Part) -> None:
        self._replies.append(reply)
        shown, replaceable = "\n".join(line.text for line in part), set(self._new)
        for insight in reply.insights:
            if not part[0].number <= insight.first_turn <= insight.last_turn <= part[-1].number:
                continue
            replaced = replaceable.intersection(insight.supersedes, self._new)
            inherited = [id for old in sorted(replaced) for id in self._new[old].supersedes]
            memory = self._memory(insight, shown, [*insight.supersedes, *inherited])
            if memory.title and memory.content and not self._is_restated(memory):
                self._count += 1
                self._new = {id: kept for id, kept in self._new.items() if id not in replaced}
                self._new[f"new-{self._count}"] = memory

    def summary(self) -> Summary:
        insights = sorted(self._new.values(), key=lambda memory: -memory.importance)
        replies = sorted(self._replies, key=lambda reply: not reply.insights)
        titles = [*(r.title for r in replies), self._session.title, *(m.title for m in insights)]
        return Summary(
            title=self._line(next(filter(None, titles), ""), 120),
            goal=self._line(next((reply.goal for reply in replies if reply.goal), ""), 400),
            tags=self._tags(tag for reply in replies for tag in reply.tags),
            insights=tuple(insights),
        )

    def _memory(self, insight: Insight, shown: str, supersedes: list[str]) -> Memory:
        files = (self._line(path, 300).removeprefix("./") for path in insight.files)
        error = self._line(insight.error or "", 300)
        quoted = error and error.removesuffix("…") in " ".join(shown.split())
        return Memory(
            type=insight.type,
            title=self._line(insight.title, 160),
            content=redact(insight.content, self._roots).strip(),
            importance=min(max(insight.importance, 1), 10),
            tags=self._tags(insight.tags),
            files=tuple(dict.fromkeys(path for path in files if _is_cited(path, shown))),
            error=error if quoted else self._error_in(insight),
            turns=(insight.first_turn, insight.last_turn),
            supersedes=tuple(dict.fromkeys(id for id in supersedes if id in self._earlier)),
        )

    def _error_in(self, insight: Insight) -> str | None:
        """The model never sees what commands print, so a bug's error is looked up here."""
        cited = self._session.turns[insight.first_turn - 1 : insight.last_turn]
        errors = {named_error(turn.text) for turn in cited if turn.kind == "run" and turn.failed}
        errors.discard(None)
        return errors.pop() if len(errors) == 1 and insight.type in ("bug", "fix") else None

    def _is_restated(self, memory: Memory) -> bool:
        known = (*self._earlier.values(), *self._new.values())
        return any((old.title, old.content) == (memory.title, memory.content) for old in known)

    def _line(self, text: str, limit: int) -> str:
        line = " ".join(redact(text, self._roots).split())
        return line if len(line) <= limit else line[:limit].rsplit(" ", 1)[0] + "…"

    def _tags(self, tags: Iterable[str]) -> tuple[str, ...]:
        names = (self._line(tag, 40).lower().replace(" ", "-") for tag in tags)
        return tuple(dict.fromkeys(n for n in names if n and "[redacted" not in n))[:8]


def _is_cited(path: str, shown: str) -> bool:
    """Whether a path lies in the repository, and its name was in what the model read."""
    outside = re.search(r"^(?:[/\\~]|\w:|$)|(?:^|[/\\])\.\.(?:[/\\]|$)|\[REDACTED", path)
    return not outside and path.rstrip("/").rpartition("/")[2] in shown
