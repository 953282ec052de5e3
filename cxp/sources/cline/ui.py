"""ui_messages.json: what the panel showed. It records no exit codes."""

from cxp.sources.common.talk import Talk
from cxp.sources.common.values import Json, parsed, string

EDITS = (
    "appliedDiff",
    "editedExistingFile",
    "fileDeleted",
    "insertContent",
    "newFileCreated",
    "searchAndReplace",
)
ERRORS = ("api_req_failed", "diff_error", "error", "error_retry")
# The field that holds the words, in entries whose text is JSON.
QUESTIONS = {
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "followup": "question",
}


def add(talk: Talk, entries: list[Json]) -> None:
    if entries and entries[-1].get("partial"):
        entries = entries[:-1]
    kinds = [string(entry, "say") or string(entry, "ask") for entry in entries]
    if kinds[:1] == ["text"]:  # older files open with the task under this name
        kinds[0] = "task"
    for entry, kind, following in zip(entries, kinds, [*kinds[1:], ""], strict=False):
        talk.at(entry.get("ts"))
        text = string(entry, "text")
        if kind in ("task", "user_feedback"):
            talk.user(text)
        elif kind in ("text", "completion_result"):
            talk.assistant(talk.typed(text.removesuffix("HAS_CHANGES"), ("thinking",)))
        elif kind in QUESTIONS:
            wrapped = parsed(text)
            talk.assistant(string(wrapped, QUESTIONS[kind]) if isinstance(wrapped, dict) else text)
        elif kind == "tool":
            if string(parsed(text), "tool") in EDITS and following not in ("error", "diff_error"):
                talk.edit([string(parsed(text), "path")])
        elif kind:
            _other(talk, kind, text)
        else:
            talk.scan.unknown()


def _other(talk: Talk, kind: str, text: str) -> None:
    if kind == "command":
        talk.call("command", "shell", text.partition("\nOutput:")[0].removesuffix("REQ_APP"))
        talk.finish(talk.calls["command"], "")
    elif kind == "command_output":
        call = talk.calls.get("command")
        if call and call.purpose == "recall":
            talk.finish(call, text)
        else:
            talk.injected(text)
    elif kind == "use_mcp_server":
        request = parsed(text)
        talk.call("mcp", f"{string(request, 'serverName')}.{string(request, 'toolName')}", None)
    elif kind == "mcp_server_response":
        talk.result("mcp", text)
    elif kind == "subtask_result":
        talk.report(text)
    elif kind in ERRORS:
        details = parsed(text)
        message = string(details, "errorMessage") or string(details, "message")
        talk.error(message if isinstance(details, dict) else text)
