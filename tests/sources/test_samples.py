"""Real transcripts, where the evaluation data is at hand."""

import json

import pytest

from cxp import sources


@pytest.mark.parametrize("name", ["samples", "recorded"])
def test_real_transcripts_are_read_as_labelled(shared, name):
    for entry in json.loads((shared / name / "expected.json").read_bytes()):
        readings = list(map(sources.read, sources.transcripts_in(shared / name / entry["file"])))
        sessions = [s for r in readings for s in r.sessions if s.id == entry.get("session", s.id)]
        assert [problem for r in readings for problem in r.problems] == []
        assert len(sessions) == entry.get("sessions", 1), entry["file"]
        assert entry["project"] in (None, sessions[0].project)
        for role in ("user", "assistant"):
            said = "\n".join(t.text for s in sessions for t in s.turns if t.role == role)
            assert [words for words in entry[f"{role}_says"] if words not in said] == []
            assert [words for words in entry["noise"] if words in said] == []
