"""Reading from a bookmark gives the same turns as reading the whole file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxp import sources
from cxp.model import RECALL_MARK, Bookmark
from tests.sources import records as r
from tests.sources import stories
from tests.sources.helpers import jsonl, only, reading, session

CLAUDE = [
    *(r.claude("user", f"Prompt {n}") for n in range(3)),
    r.claude("user", f"<system-reminder>{RECALL_MARK}</system-reminder>Prompt"),
    *r.claude_tool("Bash", {"command": "make"}, "no", failed=True),
    *r.claude_tool("Edit", {"file_path": "a"}),
    *(r.claude("assistant", f"Reply {n}") for n in range(3)),
]
CODEX = [
    *(r.codex("turn_context", turn_id=f"a-long-turn-id-{n}") for n in range(3)),
    r.codex_says("user", "Prompt"),
    r.codex_says("user", f"<skill>{RECALL_MARK}</skill>", "Prompt"),
    r.codex_says("assistant", "Reply"),
    r.codex("compacted", message="Reply"),
    *r.codex_tool(
        "exec_command", {"cmd": "make"}, r.codex_output("running with session ID 1", "a")
    ),
    *r.codex_tool("write_stdin", {"session_id": 1}, r.codex_output("exited with code 1", "b")),
    *r.codex_tool("wait_agent", {}, '{"status": {"a": {"completed": "Found"}}}'),
]
OPENINGS = [
    ([r.claude("user", "Go")], CLAUDE),
    ([r.codex_meta(), r.codex_says("user", "Go")], CODEX),
]


@pytest.mark.parametrize(("opening", "pool"), OPENINGS, ids=["claude-code", "codex"])
@given(data=st.data())
def test_any_earlier_bookmark_gives_the_rest(project, opening, pool, data):
    records = opening + data.draw(st.lists(st.sampled_from(pool), min_size=5, max_size=20))
    # Records may be appended again, with the time at which they were first written.
    records = [rec | {"timestamp": 1772615700 + records.index(rec)} for rec in records]
    path = project / "a.jsonl"
    ends = range(len(opening), len(records) + 1)
    bookmarks = {session(jsonl(path, records[:end])).bookmark for end in ends}
    whole = session(path)
    for since in bookmarks:
        resumed = only(reading(path, since=since).sessions)
        assert resumed.turns == whole.turns[since.turns :]
        assert (resumed.id, resumed.project) == (whole.id, whole.project)
        assert resumed.bookmark == whole.bookmark


def test_what_lies_before_the_bookmark_is_not_read(project):
    path = jsonl(project / "a.jsonl", [CLAUDE[0], {"type": "new"}, CLAUDE[1], CLAUDE[-1]])
    whole = reading(path)
    resumed = reading(path, since=whole.sessions[0].bookmark)
    assert (len(whole.problems), resumed.problems, len(resumed.sessions[0].turns)) == (1, (), 2)


@pytest.mark.parametrize("offset", [5, 10**6])
def test_a_bookmark_that_no_longer_fits_is_reported(project, offset):
    transcript = only(sources.transcripts_in(stories.claude_code(project)))
    result = sources.read(transcript, Bookmark(offset, 1))
    assert (result.sessions, result.stale, result.problems[0].fatal) == ((), True, True)
