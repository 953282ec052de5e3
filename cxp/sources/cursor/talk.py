"""The rules for speech that all of Cursor's stores share."""

import re
from typing import Any

from cxp.sources.common.noise import inside
from cxp.sources.common.talk import Talk
from cxp.sources.common.tools import Call

INJECTED = (
    "additional_data",
    r"agent_\w+",
    r"attached_\w+",
    "code_selection",
    "cursor_commands",
    "external_links",
    "git_status",
    r"hooks?_context",
    "image_files",
    "manually_attached_skills",
    r"mcp_\w+",
    "open_and_recently_viewed_files",
    "project_layout",
    "rules",
    r"system_\w+",
    "timestamp",
    "user_info",
)
PLAN_ACCEPTED = "Implement the plan as specified, it is attached for your reference"


class CursorTalk(Talk):
    plan = ""  # the last one proposed, until it is accepted

    def prompt(self, text: str) -> None:
        # The injected text before it may mention the tag in a sentence.
        start = max(f"\n{text}".find("\n<user_query>"), 0)
        if query := inside(text[start:], "user_query"):
            self.injected(text.replace(query, ""))
        words = query if "<user_query>" in text else self.typed(text, INJECTED)
        if PLAN_ACCEPTED in words:
            self.user(self.plan, "plan")
            self.plan = ""
        elif not words.startswith("[Previous conversation summary]"):
            self.user(words)

    def reply(self, text: str) -> None:
        # It stands for hidden reasoning. In the middle of a line it is somebody's word.
        self.assistant(
            re.sub(r"(?m)\[REDACTED\][ \t]*$|^\[REDACTED\]", "", self.typed(text, ("think",)))
        )

    def finish(self, call: Call, output: Any, *, failed: bool = False) -> None:
        self.plan = call.plan or self.plan
        super().finish(call, output, failed=failed)
