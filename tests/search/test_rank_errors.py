"""A pasted error finds its insight, and only the same failure counts as sure."""

from datetime import UTC, datetime

import pytest

from cxp.model import Memory
from cxp.search.query import understand
from cxp.search.rank import Hit, is_sure
from tests.support import ROUNDING, TIMEOUT, transcript

TRACE = """Traceback (most recent call last):
  File "/home/{user}/shop/jobs/nightly.py", line {line}, in run
    ledger.append(row)
  File "/home/{user}/shop/ledger.py", line 7{line}, in append
    cursor.execute(INSERT, row)
sqlite3.OperationalError: database is locked (job {job})"""


def sure(known, output, content="It happens when two jobs overlap.", **more):
    hit = Hit(Memory(title="Overlap", content=content, error=known, **more), 1, {})
    return is_sure(hit, understand(output, datetime.now(UTC)))


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_a_trace_from_another_machine_finds_its_insight(cxp, model, mode):
    first = TRACE.format(user="ana", line=12, job="9f31c2ab77")
    cause = (
        "The root cause is that `append()` keeps its transaction open while the report is mailed,"
        " so the second writer gives up. It now commits before sending."
    )
    for turns in ([("user", f"This fails:\n{first}"), ("assistant", cause)], ROUNDING, TIMEOUT):
        transcript(cxp.folder, turns)
    cxp.run("sync")
    hits = cxp.search(TRACE.format(user="ci", line=98, job="04be71d9c3"), "--mode", mode)
    assert "transaction open" in hits[0]["content"]


@pytest.mark.parametrize(
    ("known", "output"),
    [
        (
            "sqlite3.OperationalError: database is locked (job 9f31c2ab77)",
            TRACE.format(user="ci", line=3, job="04be71d9c3"),
        ),
        (
            "src/a.ts(3,9): error TS2307: Cannot find module 'left-pad'",
            "> tsc\n\x1b[31mlib/b.ts(81,2): error TS2307: Cannot find module 'left-pad'\x1b[0m",
        ),
        (
            "Error: listen EADDRINUSE: address already in use :::3000",
            "Error: listen EADDRINUSE: address already in use :::8080\n    at net.js:1:2",
        ),
        (
            "ModuleNotFoundError: No module named 'yaml'",
            "collecting\nE   ModuleNotFoundError: No module named 'yaml'\n1 error in 0.2s",
        ),
        (
            "fatal: cannot lock /home/ana/shop/.git/index.lock",
            "fatal: cannot lock C:\\work\\shop\\.git\\index.lock",
        ),
        (
            "2026-01-02T10:00:00Z ERROR pool exhausted after 30 tries",
            "2026-05-06T11:12:13Z ERROR pool exhausted after 12 tries",
        ),
    ],
)
def test_the_same_failure_is_sure(known, output):
    assert sure(known, output)


@pytest.mark.parametrize(
    ("known", "output"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "ModuleNotFoundError: No module named 'x'"),
        ("Error: Cannot find module '@shop/core'", "Error: Cannot find module '@babel/core'"),
        ("Error: Cannot find module 'react'", "Error: Cannot find module 'react-dom'"),
        ("ImportError: no module named shop", "ImportError: no module named shop.cart"),
        ("error: upload rejected with HTTP 403", "error: upload rejected with HTTP 500"),
        ("error: Command failed with exit code 1", "error: Command failed with exit code 1"),
        ("make: *** [Makefile:3: test] Error 2", "make: *** [Makefile:9: test] Error 2"),
        ("error: script exited with code 1", "lint\nerror: script exited with code 1"),
        ("AssertionError: expected 3 to equal 4", "AssertionError: expected 7 to equal 9"),
        ("Traceback (most recent call last):", TRACE),
        ("TypeError: undefined is not an object", "TypeError: undefined is not an object (x.y)"),
        ("TypeError: total is not a function", "TypeError: price is not a function"),
        (None, "error: two jobs overlap badly"),
    ],
)
def test_a_like_or_commonplace_failure_is_not_sure(known, output):
    assert not sure(known, output)


def test_a_note_that_quotes_the_error_is_sure():
    content = "`error: lockfile is frozen` means that pnpm is too old; use version 9."
    assert sure(None, "Installing\nerror: lockfile is frozen\n", content)


@pytest.mark.parametrize("doubt", [{"stale": "gone"}, {"flags": ("wrong",)}, {"status": "pending"}])
def test_a_memory_in_doubt_is_never_sure(doubt):
    error = "OSError: export volume is full"
    assert sure(error, error)
    assert not sure(error, error, **doubt)
