"""Text from a pool as HTML in which nothing is live, and nothing is hidden from the reader."""

import html
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from cxp.search.analysis import terms

Env = dict[str, Any]

_WORD = re.compile(r"([\w\u0300-\u036f]+)")
_PART = re.compile(r"([A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[\u3040-\ud7af])")
_LETTERS = re.compile(r"[^\W\d_]+")
_BLOCK_MARKS = re.compile(r"^[ \t]*(?:```\w*$|#{1,6} |[-*>] )", re.MULTILINE)

# Starts from no syntax at all, so HTML, links, images and entities stay the text that they are.
_MARKDOWN = MarkdownIt("zero", {"breaks": True}).enable(
    ["backticks", "blockquote", "emphasis", "fence", "heading", "list", "newline", "table"]
)


def block(text: str, wanted: Collection[str] = ()) -> Markup:
    """Markdown, with the words that match the `wanted` terms marked."""
    shown = _MARKDOWN.render(text, {"wanted": wanted})
    # Markdown drops surplus table cells and very deep nesting, which an agent would still read.
    if set(_LETTERS.findall(text)) - set(_LETTERS.findall(Markup(shown).striptags())):
        return Markup(f'<p class="plain">{_highlighted(text, wanted)}</p>')
    return Markup(shown)


def line(text: str, wanted: Collection[str] = ()) -> Markup:
    """A title or an excerpt, run together on one line."""
    joined = " ".join(_BLOCK_MARKS.sub("", text).split())
    return Markup(_MARKDOWN.renderInline(joined, {"wanted": wanted}))


def _highlighted(text: str, wanted: Collection[str]) -> str:
    if not wanted:
        return html.escape(text)
    shown = "".join(
        f"<mark>{html.escape(piece)}</mark>" if marked else html.escape(piece)
        for piece, marked in _pieces(text, set(wanted))
    )
    return re.sub("</mark>([_ ]?)<mark>", r"\1", shown)


def _pieces(text: str, wanted: set[str]) -> Iterator[tuple[str, bool]]:
    """Of an identifier, only the parts that match are marked, unless it matches only whole."""
    for word in _WORD.split(text):
        if wanted.isdisjoint(terms(word)):
            yield word, False
            continue
        parts = [(part, not wanted.isdisjoint(terms(part))) for part in _PART.split(word)]
        yield from parts if any(marked for _, marked in parts) else [(word, True)]


def _text(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Env) -> str:
    token = tokens[at]
    shown = _highlighted(token.content, env["wanted"])
    if token.type == "fence":
        label = f"<small>{html.escape(token.info)}</small>" if token.info.strip() else ""
        return f"<pre>{label}<code>{shown}</code></pre>\n"
    return f"<code>{shown}</code>" if token.type == "code_inline" else shown


def _bare_tag(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Env) -> str:
    """Without inline styles, below the page's own headings, and with `__init__` left whole."""
    token = tokens[at]
    if token.markup.startswith("_"):
        return token.markup
    tag = "h4" if token.type.startswith("heading") else token.tag
    return f"<{tag}>" if token.nesting > 0 else f"</{tag}>{' ' * token.block}"


for _name in ("text", "code_inline", "fence"):
    _MARKDOWN.add_render_rule(_name, _text)
for _name in ("heading", "th", "td", "em", "strong"):
    _MARKDOWN.add_render_rule(f"{_name}_open", _bare_tag)
    _MARKDOWN.add_render_rule(f"{_name}_close", _bare_tag)
