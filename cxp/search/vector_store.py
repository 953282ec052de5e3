"""Vectors on disk, stored by content so that they outlive branches and rebuilds."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from cxp.search import database

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)"


class VectorStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.db = database.connect(path, _SCHEMA)
        self.identity = database.identity(path)

    def get(self, digests: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        for start in range(0, len(digests), 500):
            batch = digests[start : start + 500]
            marks = ",".join("?" * len(batch))
            found.update(self.db.execute(f"SELECT * FROM vectors WHERE digest IN ({marks})", batch))
        return found

    def has_all(self, digests: Iterable[bytes]) -> bool:
        return {digest for (digest,) in self.db.execute("SELECT digest FROM vectors")} >= {*digests}

    def put(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        with database.transaction(self.db):
            self.db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", pairs)

    def remove(self, digests: Collection[bytes]) -> None:
        self.db.executemany("DELETE FROM vectors WHERE digest = ?", [(d,) for d in digests])
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def version(self) -> tuple[int, int]:
        """Changes when any process stores a vector."""
        return self.db.execute("PRAGMA data_version").fetchone()[0], self.db.total_changes
