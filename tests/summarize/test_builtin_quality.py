"""Whether the built-in summarizer's insights are current, worth keeping and well named."""

import pytest

from tests.summarize.test_builtin import (
    DIAGNOSIS,
    GUESS,
    agent,
    edit,
    everything,
    insights,
    run,
    summary,
    user,
)


def test_a_fix_from_the_next_exchange_joins_its_diagnosis():
    fix = "`enqueue()` now stamps jobs in UTC, and the scheduler compares them with a UTC clock."
    turns = (user("Jobs are lost."), agent(DIAGNOSIS), user("Fix it."), edit("a.py"), agent(fix))
    (found,) = insights(*turns)
    assert (found.type, found.content, found.turns) == ("bug", f"{DIAGNOSIS}\n\n{fix}", (2, 5))


def test_a_theory_that_the_hunt_leaves_behind_is_dropped():
    theories = [
        "The cause is the thumbnail cache: avatar uploads keep a stale image in the browser.",
        "The problem is the resize worker, because avatar uploads wait on a stale image queue.",
        "The cause is the CDN: it ignores query strings, so avatar uploads keep the stale image.",
    ]
    text = everything(*(t for theory in theories for t in (user("Look further."), agent(theory))))
    assert "CDN" in text and "thumbnail" not in text


@pytest.mark.parametrize(
    "reply",
    [
        "To prove that the worker is at fault, we stop it, because then nothing fails silently.",
        "If the checksum changes between the two runs, the exporter is the culprit.",
        "The settings page will now open in a dialog instead of a tab, so it stays in view.",
        "The bug is that step 3 never sees the lock, because `acquire()` returns early.",
    ],
)
def test_experiments_promises_and_loose_ends_are_no_findings(reply):
    assert insights(user("Go on."), agent(reply)) == ()


def test_the_answer_to_why_something_fails_is_an_important_bug():
    answer = "Because `deliver()` holds the database lock during the HTTP call."
    (found,) = insights(user("Why do deliveries time out?"), agent(answer))
    assert (found.type, found.content) == ("bug", f"Why do deliveries time out?\n\n{answer}")
    assert found.importance >= 7 and found.tags


def test_a_choice_with_its_reason_is_a_decision():
    said = "The queue stays in SQLite instead of Redis, because we only ever run one server."
    assert [i.type for i in insights(user("Where does the queue go?"), agent(said))] == ["decision"]


def test_the_same_fault_in_other_code_is_another_insight():
    def fault(job):
        return agent(
            f"The {job} job fails because `{job}_loader()` reads `{job}.cfg` before the volume "
            "is mounted, so the settings are always empty."
        )

    turns = (user("Why?"), fault("billing"), user("And the other?"), fault("audit"))
    assert len(insights(*turns)) == 2
    assert len(insights(*turns, start=2, earlier=insights(*turns[:2]))) == 1


def test_a_heading_that_names_the_fault_is_the_title_without_its_grade():
    review = (
        "### HIGH: Deadlock between flush and close (Bug 2)\n\n"
        "`close()` waits for the writer while it holds the lock, so `flush()` hangs."
    )
    (found,) = insights(user("Review this."), agent(review))
    assert found.title.startswith("Deadlock between flush and close: close() waits for the writer")


def test_a_pasted_error_reaches_an_explanation_that_comes_later():
    pasted = user("The scheduler drops jobs:\nValueError: hour must be in 0..23")
    turns = (pasted, agent("Where does it run?"), user(" ".join(f"host{n}" for n in range(9))))
    (found,) = insights(*turns, agent(DIAGNOSIS))
    assert found.error == "ValueError: hour must be in 0..23"


def test_a_request_that_only_points_at_a_link_is_no_goal():
    asked = user("can you read this and tell me what is up https://example.com/issues/3")
    assert summary(asked, agent(DIAGNOSIS)).goal == ""


@pytest.mark.parametrize(
    ("asked", "said", "kind"),
    [
        ("Where do sessions go?", "We decided to drop Redis and use Postgres instead.", "decision"),
        ("And the cache?", "Redis was dropped for the cache. We now use Postgres.", "decision"),
        ("Which queue?", "We'll go with SQS for the email queue.", "decision"),
        ("Which logger?", "The API now uses pino instead of winston.", "decision"),
        ("Login is broken", "The form posts to `/v1/login`, but the route moved to `/v2`.", "bug"),
        ("It crashes", "The crash comes from a circular import of `a.py` and `signals.py`.", "bug"),
        ("In this repo we write commit messages in the imperative.", "Noted.", "convention"),
        ("Every new endpoint needs an integration test.", "Understood.", "convention"),
    ],
)
def test_one_plain_statement_is_enough_for_a_short_session(asked, said, kind):
    assert [found.type for found in insights(user(asked), agent(said))] == [kind]


@pytest.mark.parametrize(
    ("said", "title"),
    [
        (
            "Nightly exports were slow for months. The root cause is that `paginate()` counts "
            "every row for each page.",
            "paginate() counts every row for each page",
        ),
        (
            "Changed the invoice parser in `billing/parse.py` so it now:\n\n"
            "- rejects negative totals instead of crashing on them\n- logs the supplier",
            "The invoice parser now rejects negative totals instead of crashing on them",
        ),
        (
            "Added `RowStream` with `open()`, `push()`, and `close()` methods — streams invoice "
            "rows to disk instead of holding them all. Large tenants ran out of memory.",
            "RowStream streams invoice rows to disk instead of holding them all",
        ),
        (
            "### Missing lock release\n\n`flush_queue()` returns early on an empty batch, so the "
            "next writer hangs.",
            "Missing lock release in flush_queue()",
        ),
    ],
)
def test_a_title_is_the_claim_with_its_subject(said, title):
    (found,) = insights(user("Look into the exports."), edit("a.py"), agent(said))
    assert found.title == title


def test_a_workaround_that_is_taken_out_again_is_dropped():
    workaround = (
        "The workaround is a manual retry loop around `upload()`, because the storage client "
        "gives up on the first timeout."
    )
    removal = "Removed the manual retry loop from `upload()`: the storage client now retries."
    turns = (user("Uploads fail."), edit("up.py"), agent(workaround))
    assert workaround in everything(*turns)
    later = (user("Upgrade the client."), edit("up.py"), agent(removal))
    assert workaround not in everything(*turns, *later)


def test_a_description_of_what_was_then_changed_is_dropped():
    state = (
        "`limits.py` applies one quota per tenant, and only counts requests that reach "
        "`dispatch()`. Cached replies skip it, so they are free."
    )
    turns = (user("How does the quota apply to cached replies?"), agent(state))
    assert everything(*turns) == state
    assert everything(*turns, user("Count them too."), edit("api/limits.py")) == ""


@pytest.mark.parametrize(
    "aside",
    [
        "The suite is failing because my change broke the total that `report()` prints.",
        "The header is `X-Trace`, not `X-Request`. But that's fine, since `grep()` takes both.",
    ],
)
def test_a_slip_or_a_dismissed_worry_is_not_kept(aside):
    assert insights(user("Go on."), agent(aside), run(), agent("Done.")) == ()


def test_the_goal_adds_later_requests_on_the_pages_other_topics():
    made = summary(
        user("Find out why the scheduler loses nightly jobs."),
        agent(DIAGNOSIS),
        user("commit and push"),
        user("can you check why avatar uploads show a stale image?"),
        agent(GUESS),
    )
    assert made.goal == (
        "Find out why the scheduler loses nightly jobs. "
        "Later: Check why avatar uploads show a stale image."
    )


def test_a_database_commit_is_not_talk_about_git():
    said = (
        "The queue stays in SQLite instead of Redis, because an order and its webhook must be "
        "committed in one transaction."
    )
    found = insights(user("Jobs are lost."), agent(DIAGNOSIS), user("Use Redis?"), agent(said))
    assert ("decision", said) in [(insight.type, insight.content) for insight in found]
