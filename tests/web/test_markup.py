import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxp.search.analysis import terms
from cxp.web.markup import block, line

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "</textarea></title><iframe src=x>",
    "![pixel](https://shop.example/p.png)",
    "[click](javascript:alert(1))",
    "<https://shop.example>",
    "&lt;b&gt; {{ 7 * 7 }}",
]
SYNTAX = ["\n", "\n\n", "```", "`", "**", "_", "# ", "> ", "- ", "1. ", "|a|\n|:-:|\n", "|", " "]
INERT = r"</?(p|br|h4|ul|ol|li|em|strong|code|pre|small|mark|blockquote|table|thead|tbody|t[rhd])>"


@given(st.lists(st.sampled_from([*HOSTILE, *SYNTAX]), max_size=12).map("".join))
def test_only_inert_tags_come_out(text):
    for shown in (block(text, ["script", "alert", "lt"]), line(text, ["img", "quot"])):
        assert "<" not in re.sub(rf'{INERT}|<p class="plain">|<ol start="\d+">', "", shown)


def test_hostile_text_is_shown_as_text_on_every_page(cxp, web):
    text = " ".join(HOSTILE)
    fields = {"title": text, "tags": HOSTILE, "files": HOSTILE, "agent_id": HOSTILE[1]}
    memory_id = cxp.call("memory_write", content=text, type="bug", **fields)["id"]
    cxp.run("edit", memory_id, "--importance", "9")
    cxp.run("flag", memory_id, text)
    own = [f"memory/{memory_id}{page}" for page in ("", "/edit", "/supersede", "/reject")]
    for path in ("", "review", *own):
        page = web.text(path, q=text, mark="script", done=text)
        assert "&lt;" in page and "javascript:" in page
        assert not re.search(r'<script>|<iframe|<img src=x|(src|href)="(?![/#])', page), path


@pytest.mark.parametrize(
    "text",
    [
        "|a|\n|-|\n|b|unseen|",
        "> " * 30 + "unseen",
        "```python unseen\ncode\n```",
        "[note]: unseen",
        "<!-- unseen -->",
    ],
)
def test_no_word_is_hidden_from_the_reviewer(text):
    assert "unseen" in block(text)


def test_code_keeps_its_underscores_and_backslashes():
    assert block(r"**Call** __init__ in C:\_x") == (
        "<p><strong>Call</strong> __init__ in C:\\_x</p>\n"
    )


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("the retries", "The retry was retried, not retrieved", ["retry", "retried"]),
        ("session", "`loadSessionFile` and end_session", ["Session", "session"]),
        ("loadsession", "Call load_session", ["load_session"]),
        ("resume", "Le résumé", ["résumé"]),
        ("缓存", "清除缓存以后", ["缓存"]),
        ("amp", "this & that", []),
    ],
)
def test_highlights_follow_the_search_s_own_terms(query, text, marked):
    assert re.findall("<mark>(.*?)</mark>", line(text, terms(query))) == marked
