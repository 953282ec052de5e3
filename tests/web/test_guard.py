import os
import signal
import subprocess

import httpx2
import pytest

from cxp.web.app import MAX_BODY, ROUTES
from cxp.web.server import listen
from tests.support import CXP, snapshot


@pytest.fixture
def stranger():
    with httpx2.Client(trust_env=False, verify=False) as client:
        yield client


def test_the_key_works_once_and_becomes_a_private_cookie(site, stranger):
    address = site.address
    assert stranger.get(f"{site.origin}/?key=é").status_code == 401
    entered = stranger.get(address)
    cookie = entered.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert f"Path={entered.headers['location']};" in cookie
    assert stranger.get(site.origin + entered.headers["location"]).status_code == 200
    assert stranger.get(address).status_code == 401
    assert stranger.get(site.address).status_code == 303


def test_every_route_refuses_all_but_the_page_itself(cxp, site, web, stranger):
    memory = cxp.remember("Refunds need a second signature.")
    _, fields = web.form(f"memory/{memory['id']}/edit", "edit")
    fields |= {"content": "Changed.", "reason": "Changed."}
    before = snapshot(cxp.pool)
    foreign = [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    for method, path, _ in ROUTES:
        url = web.base_url.join(f".{path.format(id=memory['id'])}")
        answers = [(401, stranger.request(method, url, data=fields))]
        cookie = {"Cookie": f"cxp-ui={site.secrets.cookie}"}
        answers += [
            (403, web.request(method, url, data=fields, headers=cookie | h)) for h in foreign
        ]
        if method == "POST":
            answers += [(403, web.post(url, data=fields | {"csrf": c})) for c in ("", "é")]
            answers += [(403, stranger.post(url, data=fields, headers=cookie))]  # no Origin
        for status, answer in answers:
            assert answer.status_code == status, (method, path, answer.request.headers)
            assert "signature" not in answer.text
    assert snapshot(cxp.pool) == before


def test_the_secret_path_is_told_to_nobody_without_the_key(site, stranger):
    for path in ("/", "/review", "/?key=", "/static", "/static/", "/static/page.js"):
        answer = stranger.get(site.origin + path)
        assert site.secrets.base not in answer.text + str(answer.headers)


def test_every_answer_forbids_framing_caching_and_outside_content(site, web, stranger):
    for answer in (web.get(""), web.get("nowhere"), stranger.get(site.origin)):
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.headers["cache-control"] == "no-store"


def test_an_oversized_form_is_refused(web):
    assert web.post("approve", data={"seen": "x" * MAX_BODY}).status_code == 413


def test_a_port_in_use_is_named(cxp):
    with listen(0) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in cxp.run("ui", "--port", port, code=1).err


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_the_command_prints_its_address_and_stops_quietly(cxp, stranger):
    command = [*CXP, "ui", "--no-open", "--project", cxp.folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process:
        try:
            address = process.stdout.readline().strip()
            page = stranger.get(address, follow_redirects=True)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=20)
        finally:
            process.kill()
    assert address.startswith("http://127.0.0.1:") and "No memories yet" in page.text
    assert (process.returncode, out) == (130, "")
    assert "?key=" in err and address not in err and "Traceback" not in err
