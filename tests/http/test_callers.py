"""What a remote caller sees and changes."""

import shutil
import socket

import pytest

from tests.http.serving import Remote, new_token, serving
from tests.support import ROUNDING, User, new_repo, snapshot, transcript


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_real_client_gets_the_tools_of_stdio_and_finds_what_it_wrote(cxp, remote, mode):
    async def work(client):
        await client.call_tool("memory_write", {"content": "Deploys are blue-green."})
        found = await client.call_tool("search_context", {"query": "deploys"})
        return (await client.list_tools()).tools, found.content[0].text

    tools, found = remote().mcp(work, mode=mode)
    assert tools == cxp.mcp(lambda client: client.list_tools()).tools
    assert "blue-green" in found


def test_a_write_is_the_tokens_whatever_the_arguments_say(cxp, remote):
    remote("ci").call("memory_write", content="Builds are cached.", agent_id="someone")
    [memory] = cxp.memories()
    assert (memory["agent"], memory["author"]) == ("ci", "ci")


def test_a_tool_set_with_a_default_agent_uses_the_tokens(cxp):
    with serving(cxp.folder, ["litica"]) as port:
        one, two = (Remote(port, new_token(cxp, name)) for name in ("one", "two"))
        one.tool("add_memory", {"content": "Alice prefers tea."})
        assert "tea" in one.tool("search_memory", {"query": "Alice"})[1]
        assert "tea" not in two.tool("search_memory", {"query": "Alice", "agent_id": "one"})[1]


def test_remote_writes_reach_the_repository_only_once_the_host_publishes(cxp, remote):
    ci = remote()
    cxp.call("memory_write", content="A local draft.")
    ci.call("memory_write", content="A remote draft.")
    assert not cxp.pool.exists()
    assert remote("other").contents() == {"A remote draft."}
    cxp.run("sync")
    ci.call("memory_write", content="Published at once.")
    assert len(cxp.pages("memories")) == 3
    assert ci.contents() == {"A local draft.", "A remote draft.", "Published at once."}


def test_a_project_under_review_holds_remote_writes_for_the_host(cxp, remote):
    cxp.run("config", "set", "project.review", "true")
    ci = remote()
    written = ci.call("memory_write", content="Needs a look.")
    assert (written["status"], ci.contents()) == ("pending", set())
    cxp.run("review", "approve", written["id"])
    assert ci.contents() == {"Needs a look."}


def test_any_other_path_gets_one_answer_and_is_not_registered(cxp, home, remote):
    ci, other = remote(), new_repo(home / "other")
    nested = new_repo(cxp.folder / "vendor")
    (cxp.folder / "link").symlink_to(other)
    known = snapshot(cxp.workspace().home.data / "projects")
    paths = [other, home / "absent", "../other", "link", nested, "/", "~", "other", "a\0b"]
    answers = {ci.gateway("memory_list", project_path=str(path))["detail"] for path in paths}
    assert len(answers) == 1 and str(cxp.folder) in answers.pop()
    assert snapshot(cxp.workspace().home.data / "projects") == known


def test_a_token_reaches_each_of_its_projects_by_name_or_path(cxp, home, remote):
    other = User(new_repo(home / "other"))
    (other.folder / "src").mkdir()
    other.remember("Over there.")
    ci = remote("ci", "--project", other.folder, "--project", cxp.folder)
    assert ci.contents() == set()
    for path in ("other", other.folder, other.folder / "src"):
        assert ci.contents(project_path=str(path)) == {"Over there."}
    assert remote("elsewhere", "--project", other.folder).contents() == {"Over there."}


def test_a_token_whose_project_is_gone_is_told_so(home, remote):
    ci = remote("ci", "--project", new_repo(home / "other"))
    shutil.move(home / "other", home / "moved")
    answer = ci.rpc("ping")
    assert answer.status == 403 and "no longer" in answer.text


def test_files_add_reads_no_link_or_repository_that_leaves_the_project(cxp, home, remote):
    (home / "outside.md").write_text("Outside.", encoding="utf-8")
    (cxp.folder / "link.md").symlink_to(home / "outside.md")
    (new_repo(cxp.folder / "vendor") / "theirs.md").write_text("Theirs.", encoding="utf-8")
    (cxp.folder / "ours.md").write_text("Ours.", encoding="utf-8")
    ci = remote()
    ci.call("files_add", paths=[".", "link.md", "vendor/theirs.md"])
    assert ci.contents() == {"Ours."}


def test_two_tenants_in_one_project_share_no_duplicate_or_flag(cxp, remote):
    acme, globex = remote("bot", "--tenant", "acme"), remote("bot", "--tenant", "globex")
    for tenant in (acme, globex):
        assert not tenant.call("memory_write", content="The same words.")["duplicate"]
        [piece] = tenant.send("POST", "/documents?name=a.md", "The same page.").json["ids"]
    acme.call("memory_flag", memory_id=piece, reason="Only acme knows.")
    assert globex.call("memory_get", id=piece)["flags"] == []


def test_a_pool_stays_with_its_tenant_until_it_is_handed_over(cxp, remote):
    cxp.remember("The host wrote this.")
    assert remote("bot", "--tenant", "acme").contents() == {"The host wrote this."}
    cxp.run("token", "revoke", "bot")
    assert "belongs to the tenant acme" in cxp.run("token", "add", "ci").err
    ci = remote("ci")
    assert ci.contents() == set()
    remote("ci", "--take-over")
    assert ci.contents() == {"The host wrote this."}


def test_a_namespace_is_written_only_with_that_grant(cxp, remote):
    cxp.run("namespace", "--tenant", "acme", "create", "research")
    cxp.run("namespace", "grant", "research", "writer", "write", "--tenant", "acme")
    cxp.run("namespace", "grant", "research", "reader", "--tenant", "acme")
    writer, reader = (remote(name, "--tenant", "acme") for name in ("writer", "reader"))
    written = writer.call("memory_write", content="Shared.", scope="research")
    assert not reader.gateway("memory_write", content="No.", scope="research")["ok"]
    assert not reader.gateway("memory_update", id=written["id"], content="No.")["ok"]
    assert reader.contents() == {"Shared."}
    cxp.run("namespace", "revoke", "research", "reader", "--tenant", "acme")
    assert reader.contents() == set()
    assert cxp.json("namespace", "list") == {"namespaces": []}


def test_only_a_token_with_the_archive_makes_the_host_read_transcripts(cxp, remote):
    transcript(cxp.folder, ROUNDING)
    assert remote().call("fetch_project_context")["insights"] == 0
    assert cxp.memories() == []
    trusted = remote("trusted", "--archive")
    assert trusted.call("fetch_project_context")["insights"] == 1
    [draft] = trusted.call("memory_list")["results"]
    assert "only the host" in trusted.gateway("memory_update", id=draft["id"], title="x")["detail"]


def test_a_remote_caller_never_starts_the_hosts_model(cxp, remote, monkeypatch):
    transcript(cxp.folder, ROUNDING)
    with socket.create_server(("127.0.0.1", 0)) as model:
        monkeypatch.setenv("CXP_SUMMARIZER_BACKEND", "openai")
        monkeypatch.setenv("CXP_SUMMARIZER_MODEL", "any")
        monkeypatch.setenv("CXP_SUMMARIZER_TIMEOUT", "1")
        monkeypatch.setenv("CXP_SUMMARIZER_BASE_URL", f"http://127.0.0.1:{model.getsockname()[1]}")
        trusted = remote("trusted", "--archive")
        trusted.call("fetch_project_context")
        trusted.call("memory_write", content="We decided to use tabs.", type="auto")
        model.setblocking(False)
        with pytest.raises(BlockingIOError):
            model.accept()


def test_a_flag_from_the_tenant_that_holds_a_project_reaches_review(cxp, remote):
    memory_id = cxp.remember("Money is stored as integer cents.")["id"]
    caller = remote("ada", "--tenant", "acme")
    caller.call("memory_flag", memory_id=memory_id, reason="It is decimals now.")
    assert [each["flags"] for each in cxp.json("review")["results"]] == [["It is decimals now."]]
    cxp.run("review", "approve", memory_id)
    assert cxp.json("review")["results"] == []
    assert not caller.call("memory_get", id=memory_id)["flags"]
