"""The parts of Claude Code's records that are read. Raw fields are decoded only on need."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from cxp.sources.common.values import NULL

BOOKKEEPING_TYPES = """agent-color agent-name agent-setting api-request api-request-blob
    api-request-route api-request-shape atis-latch attribution-snapshot bridge-session
    call-started content-replacement cost-state file-history-delta file-history-snapshot
    last-prompt mode permission-mode pr-link progress queue-operation result system tag tools-used
    worktree-state"""
BOOKKEEPING = frozenset(BOOKKEEPING_TYPES.split())


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str = ""
    name: str = ""
    input: Raw = NULL
    tool_use_id: str = ""
    content: Raw = NULL
    is_error: bool | None = None


class Message(Struct, gc=False):
    content: str | list[Block] | None = None
    model: str | None = None


class Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    command_mode: str | None = None
    prompt: Raw = NULL
    content: Raw = NULL
    origin: Any = None
    is_meta: bool | None = None


class Record(Struct, gc=False, rename="camel"):
    type: str = ""
    uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    message: Message | str | None = None
    attachment: Attachment | None = None
    tool_use_result: Raw = NULL
    origin: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: Any = None
    leaf_uuid: str | None = None

    def blocks(self) -> list[Block]:
        content = self.message.content if isinstance(self.message, Message) else self.message
        return [Block("text", content)] if isinstance(content, str) else content or []


DECODER = msgspec.json.Decoder(Record)
