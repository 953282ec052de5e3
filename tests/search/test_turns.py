"""Searching the conversations themselves."""

from datetime import timedelta

import pytest

from tests.support import START, transcript

MARCH = [
    ("user", "Which queue should the invoices go through?"),
    ("assistant", "The slow one, as nobody waits for them."),
    ("user", "Fine, go ahead."),
]
MAY = [("user", "Is anything stuck?"), ("assistant", "The invoices queue is empty again.")]


@pytest.fixture
def said(cxp):
    transcript(cxp.folder, MARCH, session="march")
    transcript(cxp.folder, MAY, session="may", start=START + timedelta(days=70))
    cxp.run("sync")
    return lambda query="", **more: cxp.call("chatlog_search", query=query, **more)["results"]


def test_a_reply_is_found_by_the_words_of_its_question(said):
    [reply] = [hit for hit in said("queue for invoices") if hit["text"] == MARCH[1][1]]
    assert (reply["before"], reply["after"]) == (MARCH[0][1], MARCH[2][1])


def test_the_turn_with_the_words_leads_its_neighbours(said):
    assert said("stuck")[0]["text"] == MAY[0][1]


@pytest.mark.parametrize("month", ["march", "may"])
def test_a_time_in_the_query_decides_between_conversations(said, month):
    assert said(f"invoices queue in {month} 2026")[0]["session"] == month


def test_a_typo_is_forgiven(said):
    assert "invoices" in said("invocies")[0]["text"]


@pytest.mark.parametrize(
    "query", ["the Kafka queue rebalances under Zookeeper", "rye bread", "the"]
)
def test_an_off_topic_query_finds_nothing(said, query):
    assert said(query) == []


def test_an_empty_query_lists_the_newest_turns_that_pass_the_filters(said):
    assert [hit["text"] for hit in said(k=2)] == [MAY[1][1], MAY[0][1]]
    assert len(said(conversation_id="march")) == len(MARCH)
    assert said(host_agent="codex") == []


def test_a_period_narrows_the_filters(said):
    assert {hit["session"] for hit in said("in 2026", since="2026-05-01")} == {"may"}
