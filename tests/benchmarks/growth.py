"""Look for text on which one of cxp's parsers takes more than linear time."""

import itertools
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

from cxp.pool.page import BrokenPage
from cxp.pool.parse import parse
from cxp.pool.syntax import escape
from cxp.redact import redact
from cxp.search.analysis import terms
from cxp.search.excerpt import excerpt
from cxp.search.query import understand
from cxp.summarize import builtin, errors

SECTION = "---\nformat: 1\n---\n## a: b\n"
UNITS = [*' \n\taA1-\\`.(<"*漢é', "/a", "a/", "``` \n", "a.", "a-", "a_", "aA", "a1", "--> "]
UNITS += ["## ", "- **", "a: ", "a@", "f0", "a b ", " at x\n", ":1", "key=", "://", "in "]


def page(opening):
    def read(text):
        with suppress(BrokenPage):
            parse(opening + text, "a.summary.md")

    return read


PARSERS = {
    "note": page(""),
    "section": page(SECTION),
    "comment": page(f"{SECTION}<!-- cxp "),
    "files": page(f"{SECTION}- Files: "),
    "original": page("# Summary\n## Extracted insights\n- **a** "),
    "query": lambda text: understand(text, datetime.now(UTC)),
    "pasted error": lambda text: understand(f"Error: {text}", datetime.now(UTC)),
    "excerpt": lambda text: excerpt(text, ["a"], 300),
} | {
    f.__name__: f
    for f in (escape, terms, redact, errors.error_lines, builtin.title_of, builtin.classify)
}


def seconds(parser, unit, size):
    started = time.process_time()
    parser(unit * (size // len(unit)) + "!")
    return time.process_time() - started


slow = 0
for (name, parser), unit in itertools.product(PARSERS.items(), UNITS):
    small, large = (seconds(parser, unit, size) for size in (6000, 24_000))
    if large > max(0.08, 8 * small):
        print(f"{name} on {unit!r}: {small:.2f} s, then {large:.2f} s for four times the text")
        slow += 1
print(f"{slow} of {len(PARSERS) * len(UNITS)} pairs of parser and text grew faster than linearly")
sys.exit(bool(slow))
