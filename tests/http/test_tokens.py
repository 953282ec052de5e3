"""`cxp token`."""

from tests.http.serving import new_token
from tests.support import User, snapshot


def test_a_token_is_shown_once_and_stored_nowhere(cxp, home):
    made = cxp.json("token", "add", "ci")
    secret = made.pop("token")
    assert (made["agent"], made["projects"], made["write"]) == ("ci", [str(cxp.folder)], True)
    assert cxp.json("token", "list") == {"tokens": [made]}
    assert not any(secret.encode() in data for data in snapshot(home).values())
    assert cxp.run("token", "add", "ci").out.count("\n") == 1  # fit for $(...)


def test_revoking_counts_from_the_next_request(cxp, remote):
    one, two = remote("ci"), remote("ci")
    assert one.rpc("ping").status == 200
    cxp.run("token", "revoke", cxp.json("token", "list")["tokens"][0]["id"])
    assert (one.rpc("ping").status, two.rpc("ping").status) == (401, 200)
    cxp.run("token", "revoke", two.token)
    assert two.rpc("ping").status == 401


def test_an_agent_in_two_tenants_is_not_revoked_by_guess(cxp):
    new_token(cxp, "ci")
    new_token(cxp, "ci", "--tenant", "acme")
    assert "--tenant" in cxp.run("token", "revoke", "ci", code=2).err
    cxp.run("token", "revoke", "ci", "--tenant", "acme")
    assert [each["tenant"] for each in cxp.json("token", "list")["tokens"]] == ["default"]
    cxp.run("token", "revoke", "nobody", code=1)


def test_a_dry_run_or_a_bad_request_changes_nothing(cxp, home):
    new_token(cxp, "kept")
    assert cxp.json("token", "add", "ci", "--dry-run")["token"] is None
    cxp.run("token", "revoke", "kept", "--dry-run")
    assert "cannot name an agent" in cxp.run("token", "add", "", code=2).err
    assert "not a project" in User(home).run("token", "add", "ci", code=2).err
    assert [each["agent"] for each in cxp.json("token", "list")["tokens"]] == ["kept"]


def test_a_damaged_register_admits_nobody_and_is_not_overwritten(cxp, home, remote):
    ci = remote()
    path = cxp.workspace().home.data / "tokens.json"
    path.write_text("{", encoding="utf-8")
    answer = ci.rpc("ping")
    assert answer.status == 500 and home.name not in answer.text
    assert "is damaged" in cxp.run("token", "add", "new", code=1).err
    assert path.read_text(encoding="utf-8") == "{"
