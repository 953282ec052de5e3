"""Named files, changing databases, and directories that are only hinted at."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from cxp import sources
from cxp.model import BadInput
from cxp.sources.common.folders import path_of
from tests.sources import more_stories, stories
from tests.sources.helpers import dump, jsonl, only, session, sqlite, write
from tests.sources.records import cursor, cursor_tool


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (" \n", "empty"),
        ("# Notes\n", "not a transcript"),
        ('{"name": "package"}', "not a transcript"),
        ('{\n  "messages": [', "not valid JSON"),
        ("SQLite format 3\0" + "x" * 200, "database cannot be read"),
    ],
)
def test_a_named_file_that_is_no_transcript_says_why(project, content, cause):
    path = project / "chat.json" if content is None else write(project / "chat.json", content)
    (problem,) = sources.transcripts_in(path)
    assert problem.fatal
    assert cause in problem.reason


def test_a_wrong_or_unknown_agent_is_named(project):
    path = stories.codex(project)
    assert "this is a codex transcript" in next(sources.transcripts_in(path, "pi")).reason
    with pytest.raises(BadInput, match="choose from claude-code"):
        sources.transcripts_in(path, "emacs")


def test_a_folder_without_transcripts_is_a_failure(project):
    dump(project / "package.json", {"name": "shop"})
    (problem,) = sources.transcripts_in(project)
    assert (problem.reason, problem.fatal) == ("no transcripts in this folder", True)


def test_a_change_within_one_tick_of_mtime_changes_the_version(project):
    path = stories.claude_code(project)
    before, stat = only(sources.discover()), path.stat()
    path.write_bytes(path.read_bytes().replace(b"total", b"TOTAL"))
    while path.stat().st_ctime_ns == stat.st_ctime_ns and os.name != "nt":
        path.touch()
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert only(sources.discover()).version != before.version or os.name == "nt"


def test_writes_in_the_log_are_seen_and_only_their_session_changes(project):
    path = more_stories.opencode_database(project)
    sqlite(path, **more_stories.opencode_tables(project, "other"))
    sqlite(path, **more_stories.opencode_tables(project, "child", parent="other"))
    before = set(sources.discover())
    assert {transcript.key for transcript in before} == {stories.ID, "other"}
    with closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as writer:
        update = "UPDATE part SET data = ?, time_updated = time_updated + 1 WHERE id = 'other14'"
        writer.execute(update, ('{"type": "text", "text": "New"}',))
        writer.execute("BEGIN IMMEDIATE")
        changed = only(set(sources.discover()) - before)
        assert sources.read(changed).sessions[0].turns[-1].text == "New"
        writer.execute("COMMIT")
        for suffix in ("", "-wal"):
            shutil.copyfile(f"{path}{suffix}", project / f"copy.db{suffix}")
    copies = {
        t.key: sources.read(t).sessions[0] for t in sources.transcripts_in(project / "copy.db")
    }
    assert (copies["other"].turns[-1].text, copies["child"].subagent) == ("New", True)
    assert sorted(os.listdir(project)) == ["copy.db", "copy.db-wal"]


def test_a_rewritten_cursor_bubble_changes_the_version(project):
    path = stories.cursor_editor(project)
    before = only(sources.discover())
    sqlite(
        path, cursorDiskKV=["key, value", (f"bubbleId:{stories.ID}:z", {"type": 1, "text": "New"})]
    )
    assert only(sources.discover()).version != before.version


def test_a_damaged_database_does_not_hide_other_agents(project):
    write(stories.place("opencode") / "opencode.db", "not a database" * 20)
    stories.codex(project)
    transcript, problem = sources.discover()
    assert (transcript.agent, problem.fatal) == ("codex", True)


def test_what_cannot_be_read_is_said(home):
    encrypted = write(home / ".codeium/windsurf/cascade/a.pb", "x")
    assert "encrypted" in next(sources.discover()).reason
    assert "encrypted" in sources.read(only(sources.transcripts_in(encrypted))).problems[0].reason
    state = sqlite(home / "state.vscdb", ItemTable=["key, value"])
    assert "no Cursor conversations" in next(sources.transcripts_in(state)).reason


@pytest.mark.parametrize(("one", "other"), [("a-b", "a/b"), ("项目", "文档")])
def test_a_slug_that_two_folders_share_is_settled_only_by_evidence(project, one, other):
    one, other = project / one, project / other
    one.mkdir(), other.mkdir(parents=True)
    path = stories.cursor_jsonl(one)
    transcript = only(sources.transcripts_in(path))
    assert sources.directory_of(transcript, [one]) is None
    assert sources.directory_of(transcript, [one, other]) is None
    jsonl(path, [cursor("assistant", cursor_tool("Read", path=str(other / "x.py")))])
    assert sources.directory_of(transcript, [one, other]) == str(other)


@pytest.mark.parametrize("story", [stories.cursor_jsonl, stories.cursor_store, stories.gemini_json])
def test_a_launch_in_a_subfolder_is_resolved(project, story):
    inner = project / "apps/web_2"
    (inner / "文档").mkdir(parents=True)
    transcript = only(sources.transcripts_in(story(inner)))
    assert sources.directory_of(transcript, [project]) == str(inner)
    assert sources.directory_of(transcript, [project.with_name("my")]) is None


def test_a_multi_root_workspace_belongs_to_the_root_that_holds_the_others(project):
    path = stories.copilot_patch_log(project)
    file = project / "a.code-workspace"
    dump(path.parent.with_name("workspace.json"), {"workspace": file.as_uri()})
    write(file, '{"folders": [{"path": "."}, {"path": "web"},\n// {"path": "../x"}\n]}')
    assert session(path).project == str(project)
    write(file, '{"folders": [{"path": "."}, {"path": "../x"}]}')
    assert session(path).project is None


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///c%3A/My%20Shop", "C:/My Shop"),
        ("file://server/share", "//server/share"),
        ("vscode-remote://wsl%2BUbuntu/home/a", "/home/a"),
    ],
)
def test_uris_become_paths(uri, path):
    assert path_of(uri) == path
