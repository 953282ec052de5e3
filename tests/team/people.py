"""Teammates with homes of their own, and pool files written by hand."""

import os
from pathlib import Path
from unittest import mock

from cxp.model import Memory
from cxp.pool.page import Page, derived_id
from cxp.pool.render import render
from tests.support import START, User, commit, git, new_repo

ORIGIN = "git@example.com:acme/shop.git"


class Teammate(User):
    def __init__(self, folder, name):
        super().__init__(folder)
        home = Path.home() / name
        home.mkdir(exist_ok=True)
        config = f"[user]\nname = {name}\nemail = {name}@example.com\n"
        (home / ".gitconfig").write_text(config, encoding="utf-8")
        self.env = {"HOME": str(home), "USERPROFILE": str(home), "CXP_HOME": str(home / "cxp")}

    def at_home(self):
        return mock.patch.dict(os.environ, self.env)

    def run(self, *args, **more):
        with self.at_home():
            return super().run(*args, **more)


def bare(name="memory.git"):
    git(Path.home(), "init", "-q", "--bare", name)
    return Path.home() / name


def member(name, remote, origin=ORIGIN):
    """Someone with a repository that shares no history with the others', only an address."""
    person = Teammate(new_repo(Path.home() / "work" / name / "shop"), name)
    if origin:
        git(person.folder, "remote", "add", "origin", origin)
    person.run("team", "add", "acme", remote)
    return person


def tree(remote):
    """The names and the text of all that the remote's branch holds."""
    names = git(remote, "ls-tree", "-r", "--name-only", "HEAD")
    return names + git(remote, "grep", "-h", "", "HEAD")


def insight(text, **fields):
    given = {"id": derived_id(text), "title": text, "created": START, "type": "decision"} | fields
    return Memory(content=text, **given)


def write_page(pool, name, *memories, **fields):
    """Returns the path. A `session` makes the memories insights from a conversation."""
    page = Page(id=derived_id("page", name), created=START, memories=memories, **fields)
    return put(pool, name, render(page))


def put(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def code(word, lines=20):
    return "".join(f"{word}_{number} = compute('{word}', {number})\n" for number in range(lines))


def commit_at(folder, time):
    """Commit everything at that time, and give the commit's short id."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), time.isoformat())
    with mock.patch.dict(os.environ, dates):
        commit(folder)
    return git(folder, "rev-parse", "HEAD")[:8]


def fake_token():
    return "ghp_" + "".join(chr(97 + n * 7 % 26) + str(n % 10) for n in range(18))
