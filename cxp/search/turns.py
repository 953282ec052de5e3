"""Keyword search of the archived conversations. Turns are not embedded."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from cxp.model import CxpError, Role
from cxp.pool import archive
from cxp.search.index import VERSION
from cxp.search.mirror import Mirror, Where, numbers
from cxp.search.query import Query

FIELD_WEIGHTS = {"text": 1.0, "context": 2.0}
NEIGHBOURS = 2  # on each side; a reply often lacks the words of its question
OUTSIDE_PERIOD = 0.6
_NEIGHBOUR_LIMIT = 1000


class TurnHit(Struct, frozen=True):
    role: Role
    text: str
    time: datetime | None
    session: str
    agent: str
    turn: int
    score: float
    project: str
    before: str  # the turns on either side
    after: str


class TurnFilter(Struct, frozen=True):
    session: str | None = None
    agent: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@cache
def open_turns(folder: Path) -> "TurnIndex":
    return TurnIndex(folder / f"turns-{VERSION}")


class TurnIndex(Mirror):
    tables = """CREATE TABLE IF NOT EXISTS items (
        row INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER, pool INTEGER,
        session TEXT, agent TEXT, turn INTEGER, role TEXT, time REAL, text TEXT
    )"""
    by_file = ("items",)

    @staticmethod
    def wanted(name: str) -> bool:
        return name.endswith(archive.SUFFIX)

    def insert(self, file: int, pool: int, root: Path, name: str) -> None:
        try:
            session = archive.load(root / name)
        except CxpError:
            return  # `doctor` names it
        for number, turn in enumerate(session.turns, 1) if session else ():
            if session and turn.text and turn.kind != "recall":
                time = turn.time or session.started
                values = (file, pool, session.id, session.agent, number, turn.role)
                self.db.execute(
                    "INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*values, time.timestamp() if time else None, turn.text),
                )

    def fields_after(self, row: int) -> Iterator[tuple[int, int, dict[str, str]]]:
        query = "SELECT file, row, pool, text FROM items WHERE row > ? ORDER BY row"
        for _, group in groupby(self.db.execute(query, (row,)), key=lambda item: item[0]):
            turns = list(group)
            for place, (_, number, pool, text) in enumerate(turns):
                near = turns[max(place - NEIGHBOURS, 0) : place + NEIGHBOURS + 1]
                context = "\n".join(other[3][:_NEIGHBOUR_LIMIT] for other in near)
                yield number, pool, {"text": text, "context": context}

    def search(
        self, archives: dict[Path, str], query: Query, wanted: TurnFilter, limit: int
    ) -> list[TurnHit]:
        """`archives` maps folders to their projects. A query with no terms lists the newest."""
        return self.run(lambda: self._search(archives, query, wanted, limit))

    def purge(self, archives: Sequence[Path]) -> None:
        """After files have left these archives, leave nothing of them here."""
        self.distrust()
        self.run(lambda: self.refresh(archives))
        self.run(self.scrub)

    def _search(
        self, archives: dict[Path, str], query: Query, wanted: TurnFilter, limit: int
    ) -> list[TurnHit]:
        self.refresh(archives)
        projects = {self.pool(path): project for path, project in archives.items()}
        if query.terms:
            text = self.text()
            either, within = text.any_of(query.terms, FIELD_WEIGHTS), text.pools(projects)
            allowed = _where(list(projects), wanted)
            scores = self.best(lambda n: text.top(either, within, n), allowed, 4 * limit)
        elif query.text.strip() and not query.period:
            return []
        else:
            since, until = query.period or (wanted.since, wanted.until)
            allowed = _where(list(projects), TurnFilter(wanted.session, wanted.agent, since, until))
            newest = f"SELECT row, 0 FROM items WHERE {allowed.sql} ORDER BY time DESC, row DESC"
            scores = dict(self.db.execute(f"{newest} LIMIT {limit:d}", allowed.values))
        hits = [self._hit(row, score, projects, query) for row, score in scores.items()]
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    def _hit(self, row: int, score: float, projects: dict[int, str], query: Query) -> TurnHit:
        find = "SELECT file, pool, session, agent, turn, role, time, text FROM items WHERE row = ?"
        file, pool, session, agent, turn, role, seconds, text = self.db.execute(
            find, (row,)
        ).fetchone()
        beside = "SELECT row, text FROM items WHERE row IN (?, ?) AND +file = ?"
        near = dict(self.db.execute(beside, (row - 1, row + 1, file)))
        time = None if seconds is None else datetime.fromtimestamp(seconds, UTC)
        if query.period and not (time and query.period[0] <= time <= query.period[1]):
            score *= OUTSIDE_PERIOD
        before, after = near.get(row - 1, ""), near.get(row + 1, "")
        return TurnHit(role, text, time, session, agent, turn, score, projects[pool], before, after)


def _where(pools: Sequence[int], wanted: TurnFilter) -> Where:
    tests = {
        "session = ?": wanted.session,
        "agent = ?": wanted.agent,
        "time >= ?": wanted.since and wanted.since.timestamp(),
        "time <= ?": wanted.until and wanted.until.timestamp(),
    }
    given = {test: value for test, value in tests.items() if value}
    return Where(" AND ".join([f"pool IN {numbers(pools)}", *given]), list(given.values()))
