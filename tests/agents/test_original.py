from tests.support import ROUNDING, TIMEOUT, records, transcript


def test_init_is_private_unless_it_is_local(cxp):
    transcript(cxp.folder, ROUNDING, "first-session")
    transcript(cxp.folder, TIMEOUT, "second-session")
    assert cxp.json("init", "cursor")["added"] == 0
    assert cxp.json("init", "claude-code", "first-session")["added"] == 1
    assert cxp.search("rounded") and not cxp.search("webhook") and not cxp.pool.exists()
    assert "no transcript with the id" in cxp.run("init", "claude-code", "third", code=1).err
    cxp.run("init", "claude-code", "--local")
    assert len(cxp.pages()) == 2


def test_export_takes_the_originals_flags(cxp, home):
    path = home / "saved.jsonl"
    path.write_text(records("saved", "/elsewhere", ROUNDING), encoding="utf-8")
    result = cxp.run("export", "claude-code", "--session", path, "--offline", "--out", "x")
    assert "--out is ignored" in result.err
    assert cxp.search("rounded") and not cxp.pool.exists()
    assert cxp.json("export", "vscdb", "--product", "Cursor")["added"] == 0
