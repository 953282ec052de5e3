"""The agents that cxp can read. Formats are tried in this order, so the loosest comes last."""

from importlib import import_module

from msgspec import Struct

from cxp.sources.common.contract import Reader


class Agent(Struct, frozen=True):
    label: str
    module: str
    retention_days: int | None = None  # after which the agent deletes sessions, by default
    limits: str = ""  # what cannot be read

    @property
    def reader(self) -> Reader:
        reader: Reader = import_module(f"cxp.sources.{self.module}").READER
        return reader


AGENTS = {
    "claude-code": Agent("Claude Code", "claude_code", retention_days=30),
    "codex": Agent("Codex", "codex"),
    "cursor": Agent("Cursor", "cursor", limits="agent transcripts hold no times or tool output"),
}
