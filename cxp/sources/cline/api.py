"""The messages that Cline sent to the model. Most of those in the user's role are tool output."""

import re
from typing import Any

from msgspec.structs import replace

from cxp.sources.common.noise import each_inside, inside, split_spans
from cxp.sources.common.talk import UNKNOWN_CALL, Talk
from cxp.sources.common.tools import Call
from cxp.sources.common.values import Json, dig, objects, parsed, string, text_of

TYPED = ("task", "feedback", "answer", "user_message", "user_input")
INJECTED = (
    "environment_details",
    "mode_notice",
    "explicit_instructions",
    "file_content",
    "hook_context",
)
# Tool results as text, and reminders.
NOT_TYPED = (
    r"\[[\w ]+( for .*)?\] Result:|\[(ERROR|TASK RESUMPTION|NOTE|SYSTEM)"
    r"|# (TODO LIST|task_progress)"
)
SPOKEN = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
}
XML_TOOLS = (
    *SPOKEN,
    *("write_to_file", "replace_in_file", "apply_diff", "insert_content", "search_and_replace"),
    *("execute_command", "read_file", "list_files", "search_files", "list_code_definition_names"),
    *("use_mcp_tool", "access_mcp_resource", "browser_action", "codebase_search", "web_fetch"),
    *("new_task", "switch_mode", "update_todo_list", "task_progress", "thinking"),
)
XML_FAILURES = ("The tool execution failed", "The user denied")


def add(talk: Talk, messages: list[Json]) -> None:
    # Where the task is in tags, all that was typed is.
    tagged = any("<task>" in text_of(message.get("content")) for message in messages[:1])
    for message in messages:
        talk.at(message.get("ts"), message.get("id"))
        content = message.get("content")
        blocks = objects(content) or [{"type": "text", "text": string(content)}]
        if message.get("role") not in ("user", "assistant"):
            talk.scan.unknown()
        elif message["role"] == "user":
            _user(talk, blocks, tagged=tagged)
        elif not message.get("isSummary"):
            for block in blocks:
                _assistant(talk, block)


def _user(talk: Talk, blocks: list[Json], *, tagged: bool) -> None:
    texts = [string(block, "text") for block in blocks if block.get("type") == "text"]
    if call := talk.calls.pop("xml", None):
        output = talk.typed("\n".join(texts), INJECTED).partition("Result:")[2].strip()
        denied = output.startswith("The user denied")  # its feedback is picked up below
        if not denied:
            talk.finish(call, output, failed=output.startswith(XML_FAILURES))
    for block in blocks:
        if block.get("type") == "tool_result":
            _result(talk, talk.calls.pop(string(block, "tool_use_id"), UNKNOWN_CALL), block)
    answers_tool = any(re.match(NOT_TYPED, text) for text in texts[:1])
    for text in texts:
        text = talk.typed(text, INJECTED)
        if not _tagged_words(talk, text, in_output=answers_tool) and not (
            tagged or answers_tool or re.match(NOT_TYPED, text)
        ):
            talk.user(text)


def _tagged_words(talk: Talk, text: str, *, in_output: bool) -> bool:
    """A file that a tool read may use the same tags, so there they must close the output."""
    if in_output and not text.rstrip().endswith(tuple(f"</{tag}>" for tag in TYPED[1:])):
        return False
    typed = each_inside(text, *TYPED)
    for words in typed[-1:] if in_output else typed:
        talk.user(words, "refusal" if "The user denied" in text else "speech")
    return bool(typed)


def _result(talk: Talk, call: Call, block: Json) -> None:
    content = block.get("content")
    # The CLI answers with one outcome for each command or file.
    wrapped: Any = parsed(content) if string(content).startswith('{"query"') else content
    outcomes = [o for o in objects([wrapped]) + objects(wrapped) if "query" in o]
    for outcome in outcomes:
        own = replace(call, command=string(outcome, "query")) if call.command else call
        output = "\n".join(filter(None, (string(outcome, "error"), string(outcome, "result"))))
        talk.finish(own, output, failed=outcome.get("success") is False)
    if not outcomes and not _tagged_words(talk, text_of(content), in_output=True):
        failed = block.get("is_error") or text_of(content).startswith(XML_FAILURES)
        talk.finish(call, content, failed=bool(failed))


def _assistant(talk: Talk, block: Json) -> None:
    if block.get("type") == "tool_use":
        name = string(block, "name")
        talk.call(string(block, "id"), name, block.get("input"))
        if name in SPOKEN:
            talk.assistant(string(dig(block, "input"), SPOKEN[name]))
    elif block.get("type") == "text":
        prose, spans = split_spans(string(block, "text"), XML_TOOLS)
        talk.assistant(prose)
        for span in spans:
            _xml_call(talk, span[1:].partition(">")[0], span)


def _xml_call(talk: Talk, name: str, span: str) -> None:
    if name in SPOKEN:
        talk.assistant(inside(span, SPOKEN[name]))
    elif name == "use_mcp_tool":
        talk.call("xml", f"{inside(span, 'server_name')}.{inside(span, 'tool_name')}", None)
    elif name not in ("thinking", "task_progress"):
        arguments = {key: "".join(each_inside(span, key)[:1]) for key in ("path", "command")}
        talk.call("xml", name, arguments)
