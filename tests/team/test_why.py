from datetime import timedelta

import pytest

from tests.support import START, User, commit, git
from tests.team.people import code, insight, put, write_page

FACTS = {
    "Totals are rounded once": ("shop/cart.py",),
    "Nothing in the shop may import the web layer": ("shop",),
    "Rates come from the ledger": ("shop/tax.py",),
    "Never cache in shop/cart.py.": (),
    "The page has a cart.py of its own": ("web/cart.py",),
}
TOTALS, LAYERS, RATES, CACHE, PAGE = FACTS


@pytest.fixture
def dev(cxp):
    for name in ("shop/cart.py", "shop/tax.py", "web/cart.py"):
        put(cxp.folder, name, code(name))
    memories = [
        insight(text, files=files, created=START + timedelta(days=number))
        for number, (text, files) in enumerate(FACTS.items())
    ]
    write_page(cxp.pool, "memories/a.md", *memories)
    commit(cxp.folder)
    return cxp


def said(user, *args):
    return [memory["content"] for memory in user.json(*args)["results"]]


def test_why_gives_what_touches_a_file_newest_first(dev):
    expected = [CACHE, LAYERS, TOTALS]
    assert said(dev, "why", "shop/cart.py") == expected
    assert said(dev, "why", f"{dev.folder}/shop/cart.py:12") == expected
    assert said(User(dev.folder / "shop"), "why", "./cart.py") == expected
    assert [
        m["content"] for m in dev.call("file_context", path="shop/cart.py")["results"]
    ] == expected
    assert said(dev, "why", "shop/") == [RATES, LAYERS, TOTALS]


def test_why_follows_a_rename(dev):
    git(dev.folder, "mv", "shop/tax.py", "web/vat.py")
    commit(dev.folder)
    assert said(dev, "why", "web/vat.py") == [RATES]
    assert RATES in said(dev, "why", "shop/tax.py")


def test_why_says_when_it_knows_nothing_or_the_path_is_outside(dev):
    assert "Nothing is remembered about docs/x.md" in dev.run("why", "docs/x.md").err
    assert "outside the project" in dev.run("why", "../x.py", code=2).err


def test_recall_diff_briefs_on_the_working_tree_or_the_branch(dev):
    assert "No file changed" in dev.run("recall", "--diff").out
    git(dev.folder, "switch", "-qc", "work")
    put(dev.folder, "shop/tax.py", code("shop/tax.py") + "x = 1\n")
    assert set(said(dev, "recall", "--diff")) == {RATES, LAYERS}
    commit(dev.folder)
    assert set(said(dev, "recall", "--diff")) == {RATES, LAYERS}
    put(dev.folder, "web/cart.py", "")
    assert said(dev, "recall", "--diff") == [PAGE]
    assert set(said(dev, "recall", "--diff", "--base", "main")) == {RATES, LAYERS, PAGE}
    assert TOTALS in said(dev, "recall", "--diff", "how totals are rounded")


def test_recall_needs_a_task_or_a_real_base(dev):
    assert "--diff" in dev.run("recall", code=2).err
    assert "not a commit" in dev.run("recall", "--base=--output=x", code=2).err
