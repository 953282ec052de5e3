"""Types and titles for written memories, and the telling lines of a failure."""

import pytest

from cxp.summarize.builtin import classify, title_of
from cxp.summarize.errors import error_lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Never call the billing API from a request handler.", "convention"),
        ("We chose Postgres over Mongo because we need joins.", "decision"),
        ("Sessions are kept in Redis instead of cookies.", "decision"),
        ("The importer crashes on empty files.", "bug"),
        ("Fixed the leak by closing the cursor.", "fix"),
        ("The SDK silently retries POST requests.", "gotcha"),
        ("The purge command is irreversible and has no confirmation.", "risk"),
        ("TODO: split the settings module.", "tech_debt"),
        ("Routing lives in gateway/, which delegates to the workers.", "architecture"),
        ("Staging is at the usual address.", "note"),
        ("", "note"),
    ],
)
def test_a_memory_is_typed_by_its_words(text, expected):
    assert classify(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Deploys need the VPN.", "Deploys need the VPN"),
        ("# Release steps\n\nTag first, then publish.", "Release steps"),
        (
            "The root cause is that the webhook handler parses the body twice, so signature "
            "checks fail for every payload that holds an emoji.",
            "The webhook handler parses the body twice",
        ),
        ("`npm ci` deletes node_modules first.", "npm ci deletes node_modules first"),
        ("???", "???"),
    ],
)
def test_a_title_is_the_clause_that_makes_the_point(text, expected):
    assert title_of(text) == expected


@pytest.mark.parametrize(
    "text",
    ["x" * 5000, "word " * 900, "缓存" * 400, "```\ncode\n```", "| a |", "Perfect!", "`", "."],
)
def test_any_text_gets_a_short_title(text):
    title = title_of(text)
    assert title.strip() and len(title) <= 84 and "\n" not in title


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            'Exit code 1\nTraceback (most recent call last):\n  File "a.py", line 3, in <module>\n'
            "    raise KeyError(\"port\")\nKeyError: 'port'\n\nFAILED (errors=1)",
            "KeyError: 'port'",
        ),
        (
            "   Compiling app\n\x1b[31merror[E0382]\x1b[0m: use of moved value\n --> src/a.rs:4:9",
            "error[E0382]: use of moved value",
        ),
        (
            "building\nsrc/a.ts(3,1): error TS2304: Cannot find name 'x'.\ndone",
            "src/a.ts(3,1): error TS2304: Cannot find name 'x'.",
        ),
        ("copying\ncp: cannot stat 'a'\nbye", "cp: cannot stat 'a'"),
        ("one\ntwo\nthree\nfour", "two\nthree\nfour"),
        ("", ""),
    ],
)
def test_error_lines_say_what_went_wrong(output, expected):
    assert error_lines(output) == expected


def test_a_flood_of_errors_is_cut_to_the_first_and_the_last():
    lines = error_lines("\n".join(f"error: {n} {'x' * 400}" for n in range(500))).splitlines()
    assert len("\n".join(lines)) <= 600
    assert lines[0].startswith("error: 0 ") and lines[-1].startswith("error: 499 ")
