import json

import pytest

from tests.support import User, new_repo, snapshot

SECRET = "The zeppelin hangar code is in the blue binder."


def found(cxp, **args):
    return [
        hit["content"] for hit in cxp.call("memory_search", query="zeppelin", **args)["results"]
    ]


def test_the_users_memory_is_in_every_project_and_in_no_repository(cxp, home):
    cxp.remember(SECRET, "--scope", "user")
    assert found(User(new_repo(home / "other"))) == [SECRET]
    assert not cxp.pool.exists()


@pytest.mark.parametrize("scope", ["agent", "research"])
def test_nothing_reveals_a_memory_to_an_agent_that_may_not_read_it(cxp, scope):
    cxp.run("config", "set", "mcp.allow_destructive", "true")
    cxp.run("namespace", "create", "research")
    cxp.run("namespace", "grant", "research", "owner", "write")
    hidden = cxp.call("memory_write", content=SECRET, scope=scope, agent_id="owner")["id"]
    absent = "00000000-0000-4000-8000-000000000000"
    assert found(cxp, agent_id="owner") == [SECRET]

    def attempts(target):
        calls = [
            ("memory_get", {"id": target[:8]}),
            ("memory_history", {"memory_id": target}),
            ("memory_update", {"id": target, "content": "x"}),
            ("memory_supersede", {"old_id": target, "content": "x"}),
            ("memory_flag", {"memory_id": target, "reason": "x"}),
            ("memory_grade", {"grades": [{"memory_id": target, "verdict": "helpful"}]}),
            ("memory_delete", {"id": target}),
            ("memory_search", {"query": "zeppelin", "agent_filter": "owner", "scope": scope}),
            ("memory_list", {"status": "all"}),
        ]
        answers = json.dumps([cxp.gateway(tool, agent_id="spy", **args) for tool, args in calls])
        return answers.replace(target, "ID").replace(target[:8], "ID")

    assert attempts(hidden) == attempts(absent)
    assert "binder" not in attempts(hidden) + cxp.tool("get_project_context")
    again = cxp.call("memory_write", content=SECRET, agent_id="spy", scope="agent")
    assert hidden not in json.dumps(again)


def test_namespace_access_is_per_agent_and_ends_when_revoked(cxp):
    cxp.run("namespace", "create", "research")
    cxp.run("namespace", "grant", "research", "reader", "read")
    memory = cxp.remember(SECRET, "--scope", "research")
    assert found(cxp, agent_id="reader") == [SECRET]
    for tool, args in (
        ("memory_write", {"scope": "research"}),
        ("memory_update", {"id": memory["id"]}),
    ):
        assert "not write" in cxp.gateway(tool, agent_id="reader", content="x", **args)["detail"]
    cxp.run("namespace", "revoke", "research", "reader")
    assert found(cxp, agent_id="reader") == []


def test_an_agents_name_never_becomes_a_path(cxp, home):
    for agent in ("../../../escape", "Bot", "bot"):
        cxp.call("memory_write", content=f"zeppelin {agent}", scope="agent", agent_id=agent)
        assert found(cxp, agent_id=agent) == [f"zeppelin {agent}"]
    pages = [name for name in snapshot(home) if name.endswith(".md")]
    assert all("/pools/agents/" in name for name in pages)


def test_the_person_can_open_and_forget_an_agents_memory(cxp):
    memory = cxp.call("memory_write", content=SECRET, scope="agent", agent_id="Bot One")
    assert cxp.search("zeppelin") == []
    assert cxp.search("zeppelin", "--scope", "agent", "--agent", "Bot One")
    successor = cxp.json("supersede", memory["id"], "The zeppelin is gone.")
    assert found(cxp, agent_id="Bot One") == ["The zeppelin is gone."]
    cxp.run("forget", successor["id"])
    assert found(cxp, agent_id="Bot One") == []
