"""Single records in the formats that several test modules write."""

import json
from itertools import count

TIME = "2026-03-04T09:15:00Z"
_numbers = count(1)


def text(words, kind="text"):
    return {"type": kind, "text": words}


def claude(role, content, **fields):
    number = next(_numbers)
    return {
        "type": role,
        "uuid": f"u{number}",
        "sessionId": "recorded-id",
        "cwd": "/srv/shop",
        "timestamp": f"2026-03-04T09:15:00.{number:06}Z",
        "message": {"role": role, "content": content},
        **fields,
    }


def claude_tool(name, arguments, output="", *, failed=False, **fields):
    id = f"call{next(_numbers)}"
    result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
    return [
        claude("assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}]),
        claude("user", [result], **fields),
    ]


def codex(envelope, **payload):
    return {"timestamp": TIME, "type": envelope, "payload": payload}


def codex_meta(**payload):
    return codex("session_meta", **{"id": "thread", "cwd": "/srv/shop", **payload})


def codex_says(role, *texts):
    blocks = [text(words, "input_text") for words in texts]
    return codex("response_item", type="message", role=role, content=blocks)


def codex_tool(name, arguments, output):
    id = f"call{next(_numbers)}"
    call = {"name": name, "call_id": id, "arguments": json.dumps(arguments)}
    return [
        codex("response_item", type="function_call", **call),
        codex("response_item", type="function_call_output", call_id=id, output=output),
    ]


def codex_output(state, output):
    return f"Chunk ID: 1f\nWall time: 0.1 seconds\nProcess {state}\nOutput:\n{output}"


def cursor(role, *blocks):
    return {"role": role, "message": {"content": list(blocks)}}


def cursor_tool(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}
