"""The real server on a loopback port, for the repository of the `cxp` fixture."""

import html
import re
import threading
from contextlib import ExitStack, closing

import httpx2
import pytest

from cxp.web import server


class Visitor(httpx2.Client):
    """A browser without JavaScript that has used its key. Addresses are relative to the page."""

    def __init__(self, site):
        plain = {"trust_env": False, "verify": False}  # no TLS here, and certificates load slowly
        super().__init__(follow_redirects=True, headers={"Origin": site.origin}, **plain)
        self.csrf = site.secrets.csrf
        self.base_url = self.get(site.address).url

    def text(self, path="", **params):
        answer = self.get(path, params=params)
        assert answer.status_code == 200, answer.text
        return answer.text

    def listed(self, path="", **params):
        """The titles of the memories that a page links to."""
        titles = re.findall(r"data-open>(.*?)</a>", self.text(path, **params))
        return [html.unescape(re.sub("<.*?>", "", title)) for title in titles]

    def form(self, path, action, **params):
        """The address and hidden fields of the page's first form for `action`."""
        pattern = rf'method="post" action="([^"]*/{action}\b[^"]*)">(.*?)</form>'
        target, inside = re.search(pattern, self.text(path, **params), re.DOTALL).groups()
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', inside))
        return self.base_url.join(html.unescape(target)), hidden

    def submit(self, path, action, **typed):
        target, hidden = self.form(path, action)
        return self.post(target, data=hidden | typed)


@pytest.fixture
def serve():
    def start(folder):
        site = server.Site(folder, stack.enter_context(server.listen(0)), lambda address: None)
        thread = threading.Thread(target=site.run)
        thread.start()
        stack.callback(thread.join, 10)
        stack.callback(setattr, site.server, "should_exit", True)
        return site

    with ExitStack() as stack:
        yield start


@pytest.fixture
def site(serve, repo):
    return serve(repo)


@pytest.fixture
def visit():
    with ExitStack() as stack:
        yield lambda site: stack.enter_context(closing(Visitor(site)))


@pytest.fixture
def web(visit, site):
    return visit(site)


@pytest.fixture
def propose(cxp):
    """Have an agent write a memory that waits for review."""

    def write(content):
        cxp.run("config", "set", "project.review", "true")
        return cxp.call("memory_write", content=content, type="note", agent_id="codex")

    return write
