"""OpenCode's messages hold only the role. All text is in their parts."""

import re

from cxp.model import Session
from cxp.sources.common.contract import BAD_SHAPE, Scan
from cxp.sources.common.noise import inside, without
from cxp.sources.common.talk import Talk
from cxp.sources.common.values import Json, dig, mapping, string, strings

BOOKKEEPING = (
    "agent",
    "compaction",
    "file",
    "reasoning",
    "retry",
    "snapshot",
    "step-finish",
    "step-start",
    "subtask",
)


def session_of(scan: Scan, info: Json, messages: list[Json]) -> Session:
    talk = Talk(scan, subagent=bool(info.get("parentID")))
    scan.records += 1
    for message in messages:
        _message(talk, message, last=message is messages[-1])
    title = string(info, "title")
    return talk.session(
        string(info, "id") or talk.made_up_id(),
        project=string(info, "directory"),
        title="" if title.startswith("New session - ") else title,
        started=dig(info, "time", "created"),
    )


def _message(talk: Talk, message: Json, *, last: bool) -> None:
    info = mapping(message, "info")
    role, first = info.get("role"), len(talk.turns)
    if role not in ("user", "assistant"):
        talk.scan.skip(BAD_SHAPE)
        return
    if role == "assistant" and info.get("summary") is True:
        return
    talk.at(dig(info, "time", "created"), info.get("id"))
    streaming = last and role == "assistant" and not dig(info, "time", "completed")
    for part in map(mapping, message.get("parts") or ()):
        talk.scan.records += 1
        if streaming and _unfinished(part):
            break  # what follows would change its number once this one is done
        if part.get("type") == "text":
            _text(talk, role, part)
        elif part.get("type") == "tool":
            _tool(talk, string(part, "tool"), mapping(part, "state"))
        elif part.get("type") == "patch":
            known = {file for turn in talk.turns[first:] for file in turn.files}
            talk.edit(file for file in strings(part, "files") if file not in known)
        elif part.get("type") not in BOOKKEEPING:
            talk.scan.unknown()


def _unfinished(part: Json) -> bool:
    still_writing = part.get("type") == "text" and "time" in part and not dig(part, "time", "end")
    return still_writing or dig(part, "state", "status") in ("pending", "running")


def _text(talk: Talk, role: str, part: Json) -> None:
    text = string(part, "text")
    if part.get("synthetic") or part.get("ignored"):
        talk.injected(text)
    elif role == "assistant":
        talk.assistant(text)
    else:
        # `opencode run` puts its argument in quotes.
        if text.startswith('"') and re.fullmatch(r'"(?:[^"]|(?<=\\)")*+"\s*', text):
            text = text.strip()[1:-1].replace('\\"', '"')
        talk.user(talk.typed(text, ("system-reminder",)))


def _tool(talk: Talk, name: str, state: Json) -> None:
    if state.get("status") not in ("completed", "error"):
        return
    failed = state["status"] == "error" or name == "invalid" or dig(state, "metadata", "exit")
    output = string(state, "error") or string(state, "output")
    if name == "task":
        output = inside(output, "task_result") or without(output, "task_metadata")
    if output != "Tool execution aborted":
        talk.tool(name, state.get("input"), output, failed=bool(failed))
