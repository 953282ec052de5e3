from pathlib import Path

from cxp.agents.clients import CLIENTS, entries_of
from cxp.sources import AGENTS

PAGE = Path(__file__).resolve().parents[2] / "docs/agents.md"


def table():
    rows = [
        ("Agent", "Name", "Sessions read", "`cxp install` writes", "Hooks", "Tried for real"),
        ("---",) * 6,
    ]
    for name in AGENTS | CLIENTS:
        source, client = AGENTS.get(name), CLIENTS.get(name)
        read = "no" if not source else "; ".join(filter(None, ["yes", source.limits]))
        paths = entries_of(name, None) if client else ()
        files = ", ".join(f"`~/{path.relative_to(Path.home()).as_posix()}`" for path in paths)
        hooks, tried = (client.hooks, client.tried) if client else ("", "")
        rows.append(((source or client).label, f"`{name}`", read, files, hooks, tried or "no"))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def test_the_table_of_agents_is_what_the_registries_say(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    assert f"\n{table()}\n" in PAGE.read_text(encoding="utf-8"), f"it should be:\n{table()}"
