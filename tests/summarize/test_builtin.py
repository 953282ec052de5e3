"""What the built-in summarizer keeps of a conversation, and what it leaves out."""

import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxp.model import TYPES, Memory, Session, Turn
from cxp.summarize.builtin import summarize

DIAGNOSIS = (
    "Root cause: `enqueue()` stamps jobs in local time, so the scheduler skips every job "
    "queued during the daylight saving change."
)
GUESS = "The problem is that the thumbnail cache never expires, so uploads show a stale image."
TRUTH = (
    "The real cause is the CDN: it ignores query strings, so uploads keep the stale image "
    "until the edge copy is purged."
)


def user(text, kind="speech"):
    return Turn("user", text, kind=kind)


def agent(text):
    return Turn("assistant", text)


def edit(*files):
    return Turn("tool", "", kind="edit", files=files)


def run(output=""):
    return Turn("tool", output, kind="run", command="pytest", failed=bool(output))


def summary(*turns, title=None, **options):
    return summarize(Session("s", "codex", turns, title=title), **options)


def insights(*turns, **options):
    return summary(*turns, **options).insights


def everything(*turns):
    return "\n".join(insight.content for insight in insights(*turns))


def test_a_repair_yields_its_diagnosis_with_error_files_and_turns():
    (found,) = insights(
        user("Some jobs never run. Can you find out why?"),
        run("AssertionError: 23 != 24"),
        edit("queue/jobs.py", "/tmp/notes.py", "~/scratch.py"),
        run(),
        agent(f"Perfect! {DIAGNOSIS} All 31 tests pass. Want me to commit this?"),
    )
    assert (found.type, found.content) == ("bug", DIAGNOSIS)
    assert found.title == "enqueue() stamps jobs in local time"
    assert found.error == "AssertionError: 23 != 24"
    assert found.files == ("queue/jobs.py",)
    assert found.turns == (2, 5)


def test_a_short_fix_is_kept_without_its_test_tally():
    said = "Root cause: `slugify()` drops accents before it lowercases, so two titles share a URL."
    [found] = insights(
        user("Why do two posts collide?"), agent(f"{said} make_url now folds and the tests pass.")
    )
    assert found.content == f"{said} make_url now folds."


def test_a_pasted_error_goes_with_its_explanation():
    pasted = "I got this error:\nsqlite3.OperationalError: database is locked"
    reply = "The importer keeps a write transaction open while it downloads, so other writers fail."
    (found,) = insights(user(pasted), agent(reply))
    assert found.error == "sqlite3.OperationalError: database is locked"


def test_a_slip_made_while_editing_is_not_the_error():
    slip = run("NameError: name 'utc' is not defined")
    (found,) = insights(user("Jobs are lost."), edit("a.py"), slip, run(), agent(DIAGNOSIS))
    assert found.error is None


@pytest.mark.parametrize(
    "rule",
    [
        "Always store timestamps in UTC, never local time.",
        "Never edit generated migrations by hand.",
        "Use pnpm, not npm.",
        "Don't use mocks for the database.",
        "From now on, feature flags go in flags.toml.",
        "We use tabs in Makefiles and shell scripts.",
        "Utilise toujours des requêtes préparées dans ce projet.",
        "金额一律使用 Decimal，不要用浮点数。",
    ],
)
@pytest.mark.parametrize("kind", ["speech", "refusal"])
def test_a_users_rule_is_a_convention(rule, kind):
    (found,) = insights(user(rule, kind), agent("Understood."))
    assert (found.type, found.content) == ("convention", rule)
    assert found.importance >= 6


def test_a_rule_is_kept_without_the_orders_around_it():
    said = "Rename the helper. No, never log request bodies. Then push the branch."
    assert everything(user(said)) == "Never log request bodies."


def test_the_assistants_reasoned_advice_is_kept():
    advice = "Always close the cursor explicitly, because the driver pools it otherwise."
    (found,) = insights(user("Anything else to watch for?"), agent(advice))
    assert (found.type, found.content) == ("convention", advice)


@pytest.mark.parametrize(
    "order",
    [
        "Never mind, leave the tests alone.",
        "Don't commit the changes yet.",
        "Find all the TODO comments in this repo.",
        "Use the search tool to list the handlers.",
        "Should we always validate the payload?",
        "Don't change anything, just explain the parser.",
    ],
)
def test_a_one_off_order_is_not_kept(order):
    assert insights(user(order), agent("Okay.")) == ()


@pytest.mark.parametrize(
    "reply",
    [
        "Hello! How can I help you today?",
        "Let me look at the scheduler, because the failure must come from there.",
        "No, I'm not sure. Let me verify rather than speculate.",
        "Done:\n\n- Added `parse()` to `cli.py`\n- Updated `README.md`\n- Removed `old.py`",
        "Committed as `4f2a9c1` and pushed. All 212 tests pass and lint is clean.",
        "Created `NOTICE` with the standard text for the project.",
        "Would you like me to replace the queue instead, because it is never drained?",
    ],
)
def test_talk_is_not_knowledge(reply):
    assert insights(user("Go on."), agent(reply)) == ()


def test_a_diagnosis_that_the_user_refutes_is_dropped():
    text = everything(user("Old avatars."), agent(GUESS), user("Still broken."), agent(TRUTH))
    assert text == TRUTH


@pytest.mark.parametrize("second_thought", ["I was wrong. Let me look again.", TRUTH])
def test_a_diagnosis_that_the_assistant_takes_back_is_dropped(second_thought):
    text = everything(user("Old avatars."), agent(GUESS), run(), agent(second_thought))
    assert "thumbnail" not in text


def test_a_diagnosis_that_is_confirmed_stays():
    again = "The real problem was the thumbnail cache."
    assert GUESS in everything(user("Old avatars."), agent(GUESS), user("And?"), agent(again))


def test_restatements_are_merged():
    again = "Jobs are skipped because `enqueue()` stamps them in local time during daylight saving."
    assert len(insights(user("Jobs are lost."), agent(again), run(), agent(DIAGNOSIS))) == 1


def test_an_answer_keeps_the_question_that_it_leans_on():
    question = "Why does the export hang on large tenants?"
    answer = "It loads every invoice before writing, so `export_csv` runs out of memory."
    assert everything(user(question), agent(answer)) == f"{question}\n\n{answer}"


def test_a_fix_stays_with_its_diagnosis():
    reply = f"{DIAGNOSIS}\n\nThe fix is to pass the zone explicitly:\n\n```\nnow(UTC)\n```"
    (found,) = insights(user("Jobs are lost."), agent(reply))
    assert found.content.endswith("The fix is to pass the zone explicitly: `now(UTC)`")


def test_code_spans_and_ports_survive_while_line_numbers_go():
    said = (
        "The bug is in **`proxy.go:88`** (lines 88-91): `[a-z](x)*` never matches "
        "db.internal:5432, so [the check](https://example.com/c) fails."
    )
    assert everything(user("Why?"), agent(said)) == (
        "The bug is in `proxy.go`: `[a-z](x)*` never matches db.internal:5432, so the check fails."
    )


def test_an_approved_plan_gives_the_title_and_its_reasons_but_not_its_checks():
    plan = (
        f"# Plan: Stamp queued jobs in UTC\n\n## Context\n\n{DIAGNOSIS}\n\n## Verification\n\n"
        "The nightly suite must never fail, because `deploy` depends on it."
    )
    made = summary(user(plan, "plan"))
    assert made.title == "Stamp queued jobs in UTC"
    assert [insight.content for insight in made.insights] == [DIAGNOSIS]


def test_a_subagents_finding_counts():
    report = Turn("tool", DIAGNOSIS, kind="report")
    assert everything(user("Why does the scheduler skip jobs?"), report) == DIAGNOSIS


@pytest.mark.parametrize(
    "said",
    [
        "根本原因：`flush()` 在连接关闭之后才执行，导致最后一批日志全部丢失。",
        "Le problème vient de `flush()` : il est appelé après la fermeture, donc le lot est perdu.",
    ],
)
def test_chinese_and_french_diagnoses_are_found(said):
    (found,) = insights(user("?"), agent(said))
    assert (found.type, found.content) == ("bug", said)


@pytest.mark.parametrize(
    "echo",
    [
        DIAGNOSIS,
        "The bug was that jobs got a local timestamp, so daylight saving made the scheduler fail.",
        "According to project memory, the cause is a clock mismatch, so work silently fails.",
    ],
)
def test_what_cxp_recalled_is_not_learnt_again(echo):
    asked = user("What do we know about lost jobs?")
    assert insights(asked, agent(echo))
    assert insights(asked, Turn("tool", DIAGNOSIS, kind="recall"), agent(echo)) == ()


def test_new_work_after_a_recall_is_learnt():
    recall = Turn("tool", DIAGNOSIS, kind="recall")
    assert everything(user("Old avatars."), recall, edit("a.py"), agent(GUESS)) == GUESS


def test_a_grown_session_yields_only_what_is_new():
    turns = (
        user("Jobs are lost."),
        agent(DIAGNOSIS),
        user("Next."),
        agent(DIAGNOSIS),
        agent(GUESS),
    )
    (found,) = insights(*turns, start=2, earlier=insights(*turns[:2]))
    assert (found.content, found.turns, found.supersedes) == (GUESS, (5, 5), ())


def test_a_later_diagnosis_supersedes_the_published_one_that_it_withdraws():
    earlier = [
        Memory(id="jobs", type="bug", title="Jobs", content=DIAGNOSIS),
        Memory(id="cache", type="bug", title="Cache", content=GUESS),
    ]
    turns = (user("Old avatars."), agent(GUESS), user("That didn't help."), agent(TRUTH))
    (found,) = insights(*turns, start=2, earlier=earlier)
    assert found.supersedes == ("cache",)


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ("Lost jobs at the clock change", "Lost jobs at the clock change"),
        ("fix-lost-scheduler-jobs", "Fix lost scheduler jobs"),
        ("hey, can you find out why…", "enqueue() stamps jobs in local time"),
        (None, "enqueue() stamps jobs in local time"),
    ],
)
def test_a_session_gets_a_real_title_and_a_clean_goal(own, expected):
    asked = user("hey, can you find out why the scheduler loses nightly jobs?")
    made = summary(asked, agent(DIAGNOSIS), title=own)
    assert made.title == expected
    assert made.goal == "Find out why the scheduler loses nightly jobs."


def long_session(rounds):
    for n in range(rounds):
        yield user(f"Look at area{n}.")
        yield agent(
            f"Root cause: `load{n}` drops field{n} of table{n}, so report{n} in view{n} and "
            f"panel{n} of screen{n} misses row{n}."
        )


def test_a_long_session_yields_more_from_all_of_its_length():
    found = insights(*long_session(1000))
    assert 40 < len(found) < 200
    assert {insight.turns[0] // 501 for insight in found} == {0, 1, 2, 3}
    assert [i.importance for i in found] == sorted((i.importance for i in found), reverse=True)


def test_the_result_does_not_depend_on_the_order_of_sets():
    program = (
        "from tests.summarize.test_builtin import *;"
        "print(ascii(summary(*long_session(40), agent(GUESS), agent(DIAGNOSIS))))"
    )
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=root, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in ("1", "2")
    }
    assert len(outputs) == 1


PIECES = [
    DIAGNOSIS,
    GUESS,
    "Always ",
    "But ",
    "This ",
    "问题",
    "。",
    "Fix",
    "if ",
    "a.py",
    "x" * 130,
]
TEXT = st.lists(st.sampled_from([*PIECES, *"\n\n  :,.?`*#()[|>", "- ", " — ", "```"]), max_size=25)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from([user, agent]), TEXT), max_size=4))
def test_any_conversation_gives_well_formed_insights(said):
    made = summary(*(speaker("".join(pieces)) for speaker, pieces in said))
    assert made.title.strip() and len(made.goal) <= 660
    for insight in made.insights:
        assert insight.type in TYPES and 1 <= insight.importance <= 10
        assert insight.title.strip() and "\n" not in insight.title
        assert 0 < len(insight.content) <= 640
        assert 1 <= insight.turns[0] <= insight.turns[1] <= len(said)
