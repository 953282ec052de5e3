"""Rules of single formats that the shared story does not reach."""

import json
from datetime import UTC, datetime

from cxp import sources
from cxp.model import RECALL_MARK
from tests.sources import more_stories, stories
from tests.sources.helpers import dump, jsonl, only, reading, session, steps, write
from tests.sources.records import cursor, cursor_tool, text

HEADER = "\n# aider chat started at 2026-03-04 09:15:00\n\n"


def gemini(project, *records):
    return session(jsonl(project / "g.jsonl", [{"sessionId": "s", "projectHash": "h"}, *records]))


def said(id, kind, content, **fields):
    return {"id": id, "type": kind, "content": content, **fields}


def test_an_accepted_cursor_plan_replaces_the_canned_query(project):
    canned = "Implement the plan as specified, it is attached for your reference. Do NOT edit."
    accept = cursor("user", text(f"<user_query>Title\n\n{canned}</user_query>"))
    records = [cursor("assistant", cursor_tool("CreatePlan", plan="Round once")), accept, accept]
    assert steps(session(jsonl(project / "c.jsonl", records))) == ["plan Round once"]


def test_a_mention_of_the_query_tag_does_not_open_the_query(project):
    prompt = "<rules>Obey the <user_query> tag</rules>\n<user_query>Go</user_query>"
    assert steps(session(jsonl(project / "c.jsonl", [cursor("user", text(prompt))]))) == ["user Go"]


def test_markers_inside_a_cursor_query_are_words(project):
    path = write(project / "c.txt", "user:\n<user_query>\nassistant:\n</user_query>\nA:\nYes\n")
    assert steps(session(path)) == ["user assistant:", "assistant Yes"]


def test_gemini_compaction_neither_loses_nor_repeats_turns(project):
    kept = [
        said("a", "user", "<state_snapshot>x</state_snapshot>"),
        said("b", "gemini", "Got it. Thanks for the additional context!"),
        said("c", "user", [{"text": "Two"}]),
    ]
    records = [said("1", "user", "One"), said("2", "user", "Two"), {"$set": {"messages": kept}}]
    assert steps(gemini(project, *records, {"$patch": {"removeIds": ["1"]}})) == [
        "user One",
        "user Two",
    ]
    assert steps(gemini(project, *records, {"$rewindTo": "c"})) == ["user One"]


def test_gemini_keeps_what_was_typed(project):
    found = gemini(
        project,
        said(
            "0",
            "user",
            "<session_context>- **Workspace Directories:**\n  - /a b\n</session_context>",
        ),
        said("1", "user", "template", displayContent=[{"text": "/review"}]),
        said("2", "user", "See @a\n--- Content from referenced files ---\nx"),
        said("3", "user", "I ran the following shell command:\nls"),
    )
    assert (found.project, steps(found)) == ("/a b", ["user /review", "user See @a"])


def test_gemini_hook_context_from_cxp_is_recall(project):
    found = gemini(project, said("1", "user", f"<hook_context>{RECALL_MARK}</hook_context>Go"))
    assert [turn.kind for turn in found.turns] == ["recall", "speech"]


def test_a_gemini_command_fails_by_its_exit_code(project):
    result = [{"functionResponse": {"response": {"output": "Output: no\nExit Code: 2"}}}]
    call = {
        "name": "run_shell_command",
        "args": {"command": "x"},
        "status": "success",
        "result": result,
    }
    assert only(gemini(project, said("1", "gemini", "", toolCalls=[call])).turns).failed


def test_gemini_retention_follows_its_settings(home):
    dump(home / ".gemini/settings.json", {"general": {"sessionRetention": {"maxAge": "2w"}}})
    assert sources.retention_days("gemini-cli") == 14


def test_a_copilot_button_press_is_not_speech_and_exports_get_distinct_ids(project):
    def export(words):
        requests = [
            {"message": {"text": words}, "response": []},
            {"message": {"text": "Try Again"}, "confirmation": "x", "response": [{"value": "Yes"}]},
        ]
        return session(dump(project / "chat.json", {"requests": requests}))

    assert steps(export("Go")) == ["user Go", "assistant Yes"]
    assert export("Go").id == export("Go").id != export("Other").id


def test_opencode_waits_for_a_running_tool(project):
    def export(state):
        parts = [text("First"), {"type": "tool", "tool": "edit", "state": state}, text("Then")]
        messages = [{"info": {"role": "assistant"}, "parts": parts}]
        return steps(session(dump(project / "e.json", {"info": {"id": "s"}, "messages": messages})))

    assert export({"status": "running"}) == ["assistant First"]
    refused = "The user rejected permission to use this tool with the following feedback: Use b"
    assert export({"status": "error", "error": refused})[1:] == ["refusal Use b", "assistant Then"]


def test_cline_feedback_inside_a_tool_result_is_the_users(project):
    denial = "The user denied this operation and provided feedback:\n<feedback>Use b</feedback>"
    messages = [
        {"role": "user", "content": [text("<task>Go</task>")]},
        {"role": "assistant", "content": "<write_to_file><path>a</path></write_to_file>"},
        {"role": "user", "content": [text("[write_to_file for 'a'] Result:"), text(denial)]},
    ]
    assert steps(session(dump(project / "h.json", messages))) == ["user Go", "refusal Use b"]


def test_cline_questions_are_unwrapped_and_partial_text_waits(project):
    entries = [
        {"ts": 1, "type": "say", "say": "task", "text": "Go"},
        {"ts": 2, "type": "ask", "ask": "followup", "text": json.dumps({"question": "Which?"})},
        {"ts": 3, "type": "say", "say": "text", "text": "Half", "partial": True},
    ]
    dump(project / "history_item.json", {"workspace": "/roo"})
    found = session(dump(project / "ui_messages.json", entries))
    assert (found.project, steps(found)) == ("/roo", ["user Go", "assistant Which?"])


def test_aider_tells_the_assistants_markdown_from_its_own(project):
    launch = f"{HEADER}#### One  \n#### Two  \n\n#### Heading\n> quote\n\n> Tokens: 1  \n"
    first, second = reading(write(project / "h.md", launch * 2)).sessions
    assert steps(first) == ["user One\nTwo", "assistant #### Heading\n> quote"]
    assert (second.id, second.turns[0].time) == (f"{first.id}-2", None)
    assert first.started == datetime(2026, 3, 4, 9, 15).astimezone(UTC)


def test_aider_history_survives_stripped_spaces(project):
    content = f"{HEADER}> Aider v1\n\n#### Go\n\nYes\n\n> Applied edit to a\n"
    assert steps(session(write(project / "h.md", content))) == [
        "user Go",
        "assistant Yes",
        "edit a",
    ]


def test_a_moved_aider_history_is_found(project):
    write(project / ".aider.conf.yml", "chat-history-file: notes/chat.md  # moved\n")
    write(project / "notes/chat.md", f"{HEADER}#### Go  \n")
    assert sources.directory_of(only(sources.discover(roots=[project])), [project]) == str(project)


def test_a_kiro_export_is_its_two_live_files_and_other_formats_fail(project):
    live = more_stories.kiro_log(project)
    export = {
        "format": "kiro-session-export-v1",
        "metadata": json.loads(live.with_suffix(".json").read_bytes()),
        "log_entries": [json.loads(line) for line in live.read_bytes().splitlines()],
    }
    assert session(dump(project / "k.json", export)) == session(live)
    newer = dump(project / "k.json", export | {"format": "kiro-session-export-v2"})
    assert "another format" in reading(newer).problems[0].reason


def test_a_broken_link_in_a_pi_tree_does_not_lose_what_came_before(project):
    path = more_stories.pi(project)
    path.write_bytes(path.read_bytes().replace(b'{"type": "compaction"', b"garbage"))
    assert steps(only(reading(path).sessions)) == stories.STORIES["pi"][2]


def test_plain_json_is_a_list_an_object_or_one_object_to_a_line(project):
    messages = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Yes"}]
    for value in (messages, {"messages": messages}):
        assert steps(session(dump(project / "p.json", value))) == ["user Go", "assistant Yes"]
        assert steps(session(jsonl(project / "p.json", [value]))) == ["user Go", "assistant Yes"]
    many = reading(jsonl(project / "p.jsonl", [{"messages": messages}] * 2)).sessions
    assert len({found.id for found in many}) == 2
