"""Codex's tool calls. There is no failure flag: the exit code is somewhere in the output."""

import re
from collections.abc import Iterable

from cxp.sources.codex.records import Item
from cxp.sources.common.output import output_text
from cxp.sources.common.talk import UNKNOWN_CALL, Talk
from cxp.sources.common.values import NULL, dig, mapping, parsed, string, text_of

CALLS = ("function_call", "custom_tool_call", "local_shell_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
COMMAND_ENDINGS = ("CommandExecution", "exec_command_end")
PATCH_ENDINGS = ("FileChange", "patch_apply_end")
ENDINGS = (*COMMAND_ENDINGS, *PATCH_ENDINGS, "McpToolCall")
PREAMBLES = ("Chunk ID:", "Command:", "Exit code:", "Wall time", "Script ", "Process ")
FAILURES = (
    "Script failed",
    "apply_patch verification failed",
    "collab spawn failed",
    "exec_command failed",
    "execution error",
    "failed in sandbox",
    "failed to ",
    "patch rejected",
    "tool call error",
    "unsupported call",
    "write_stdin failed",
)
NEVER_RAN = ("aborted", "exec command rejected by user", "patch rejected by user")
STATE = re.compile(
    r"^(?:Process exited with code|Exit code:|Process (running) with session ID) (-?\d+)", re.M
)
SUCCEEDED = re.compile(rb'"Chunk ID: \w+\\nWall time: [\w. ]+\\nProcess exited with code 0\\n')


class Tools:
    """The calls of one exchange."""

    def __init__(self, talk: Talk) -> None:
        self.talk = talk
        self.direct: set[str] = set()  # calls that the model made itself, not through a script
        self.processes: dict[str, str] = {}  # the call that started each
        self.running: dict[str, str] = {}  # by call, the output so far
        self.polls: dict[str, str] = {}  # the call whose process each one asks after
        self.reported: set[str] = set()

    def call(self, item: Item) -> None:
        id = item.call_id or string(item.id)
        self.direct.add(id)
        if item.name == "write_stdin":
            process = dig(parsed(text_of(item.arguments)), "session_id")
            self.polls[id] = self.processes.get(str(process), "")
        elif item.type == "local_shell_call":
            self.talk.call(id, "shell", item.action)
        else:
            name = f"{item.namespace}.{item.name}" if "mcp" in (item.namespace or "") else item.name
            self.talk.call(id, name or "", item.input if item.arguments is NULL else item.arguments)

    def output(self, item: Item, stamp: object) -> None:
        id = self.polls.pop(item.call_id or "", item.call_id or "")
        call = self.talk.calls.get(id, UNKNOWN_CALL)
        if call is UNKNOWN_CALL and id != item.call_id:
            return  # a poll of a process whose end is already known
        self.talk.at(stamp, id)
        if call.purpose == "run" and SUCCEEDED.match(memoryview(item.output)):
            self.running.pop(id, None)
            self.talk.result(id, item.output)  # which need not be decoded
            return
        # What cxp recalled and subagents report is never shortened.
        output = output_text(item.output) if call.purpose == "run" else text_of(item.output)
        text, failed, process = _outcome(output)
        text = self.running.pop(id, "") + text
        if process:
            self.processes[process], self.running[id] = id, text
            return
        self.talk.calls.pop(id, None)
        if call.name in ("wait_agent", "wait", "close_agent"):
            answer = parsed(text)
            self.statuses([*mapping(answer, "status").values(), dig(answer, "previous_status")])
        elif not text.startswith(NEVER_RAN) and (failed or call.name != "exec"):
            self.talk.finish(call, text, failed=failed)

    def ending(self, item: Item, stamp: object) -> None:
        """An event is the only record of what a script did, and of a process nobody polled."""
        id = item.call_id or string(item.id)
        if self.running.pop(id, None) is not None:
            self.talk.calls.pop(id, None)
        elif id in self.direct or item.source == "user_shell" or item.status == "declined":
            return
        self.talk.at(stamp, id)
        failed = bool(item.exit_code) or item.status == "failed" or item.success is False
        if item.type in COMMAND_ENDINGS:
            self.talk.tool(
                "shell", {"command": item.command}, item.aggregated_output, failed=failed
            )
        elif item.type not in PATCH_ENDINGS:
            output = text_of(dig(parsed(item.result), "content")) or string(item.error, "message")
            self.talk.tool(f"{item.server}.{item.tool}", None, output, failed=failed)
        elif not failed and isinstance(item.changes, dict):
            self.talk.edit(item.changes)

    def statuses(self, statuses: Iterable[object]) -> None:
        for status in statuses:
            self._report(string(status, "completed"))

    def agent_message(self, text: str) -> None:
        if text.startswith("Message Type: FINAL_ANSWER"):
            self._report(text.partition("Payload:")[2])

    def _report(self, text: str) -> None:
        # Waiting, being notified and closing the agent each repeat its report.
        if text not in self.reported:
            self.reported.add(text)
            self.talk.report(text)


def _outcome(text: str) -> tuple[str, bool, str]:
    """The output itself, whether the call failed, and its process if that is still running."""
    if text.startswith('{"output"') and isinstance(wrapped := parsed(text), dict):
        return string(wrapped, "output"), bool(dig(wrapped, "metadata", "exit_code")), ""
    failed = text.startswith(FAILURES)
    if not text.startswith(PREAMBLES):
        return text, failed, ""
    preamble, _, output = text.partition("\nOutput:\n")
    state = STATE.search(preamble)
    if state and state[1]:
        return output, False, state[2]
    return output, failed or bool(state and state[2] != "0"), ""
