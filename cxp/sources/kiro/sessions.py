"""Kiro's two shapes of conversation: a history of exchanges, and a log of entries."""

import re
from collections.abc import Iterable
from typing import Any

from cxp.model import Session
from cxp.sources.common.contract import BAD_SHAPE, Scan, Unreadable
from cxp.sources.common.talk import Talk
from cxp.sources.common.values import Json, dig, mapping, objects, string, text_of

BOOKKEEPING = ("Compaction", "Clear", "ResetTo", "CancelledPrompt")
CANNED_REPLIES = (
    "Tool uses were interrupted, waiting for the next user prompt",
    "Response timed out - message took too long to generate",
    "Response was interrupted by the user",
)
CANNED_PROMPTS = (
    "The user interrupted the tool execution",
    "You took too long to respond - try to split up the work",
    "I deny this tool request. Ask a follow up question",
)


def from_history(scan: Scan, saved: Json, folder: str = "", created: object = None) -> Session:
    if not isinstance(saved.get("history"), list):
        raise Unreadable("this conversation's record is damaged")
    talk = Talk(scan)
    for entry in saved["history"]:
        pair = entry if isinstance(entry, list) else [dig(entry, "user"), dig(entry, "assistant")]
        if len(pair) != 2 or not objects(pair):
            scan.skip(BAD_SHAPE)
            continue
        user, assistant = map(mapping, pair)
        scan.records += 1
        folder = folder or string(user, "env_context", "env_state", "current_working_directory")
        requested = dig(entry, "request_metadata", "request_start_timestamp_ms")
        talk.at(user.get("timestamp") or requested or assistant.get("timestamp"))
        _asked(talk, mapping(user, "content"))
        answer = mapping(assistant, "Response") or mapping(assistant, "ToolUse")
        _reply(talk, string(answer, "content"))
        for call in objects(answer, "tool_uses"):
            talk.call(string(call, "id"), string(call, "name"), call.get("args"))
    id = string(saved, "conversation_id") or talk.made_up_id()
    return talk.session(id, project=folder, started=created)


def _asked(talk: Talk, content: Json) -> None:
    for result in objects(content, "ToolUseResults", "tool_use_results"):
        blocks = [value for block in objects(result, "content") for value in block.values()]
        _result(talk, string(result, "tool_use_id"), string(result, "status"), blocks)
    if not (said := string(content, "CancelledToolUses", "prompt")).startswith(CANNED_PROMPTS):
        talk.user(said, "refusal")
    if not (said := string(content, "Prompt", "prompt")).startswith(CANNED_PROMPTS):
        talk.user(said)


def from_log(scan: Scan, facts: Json, entries: Iterable[Json]) -> Session:
    talk = Talk(scan, subagent=bool(facts.get("parent_session_id")))
    for entry in entries:
        kind, data = entry.get("kind"), mapping(entry, "data")
        talk.at(dig(data, "meta", "timestamp"), data.get("message_id"))
        blocks = objects(data, "content")
        text = "\n".join(string(block, "data") for block in blocks if block.get("kind") == "text")
        if kind == "Prompt":
            talk.user(text)
        elif kind == "AssistantMessage":
            _reply(talk, text)
        elif kind != "ToolResults" and kind not in BOOKKEEPING:
            scan.unknown()
        for block in blocks:
            _tool_block(talk, string(block, "kind"), mapping(block, "data"))
    return talk.session(
        string(facts, "session_id") or scan.path.stem,
        project=string(facts, "cwd"),
        title=string(facts, "title"),
        started=facts.get("created_at"),
    )


def _tool_block(talk: Talk, kind: str, data: Json) -> None:
    if kind == "toolUse":
        talk.call(string(data, "toolUseId"), string(data, "name"), data.get("input"))
    elif kind == "toolResult":
        blocks = [block.get("data") for block in objects(data, "content")]
        _result(talk, string(data, "toolUseId"), string(data, "status"), blocks)


def _reply(talk: Talk, text: str) -> None:
    if text not in CANNED_REPLIES:
        talk.assistant(text)


def _result(talk: Talk, id: str, status: str, blocks: list[Any]) -> None:
    """A command that exits with an error still has the status of success."""
    exited = any(re.search("[1-9]", str(dig(block, "exit_status") or "")) for block in blocks)
    parts = [[b, dig(b, "content"), dig(b, "stdout"), dig(b, "stderr")] for b in blocks]
    talk.result(id, text_of(parts), failed=exited or status.lower() == "error")
