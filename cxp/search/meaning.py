"""Keep a vector for every row of the memory table, and compare a text with them."""

import os
import sqlite3
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cxp.search import database
from cxp.search.embed import Model
from cxp.search.mirror import numbers
from cxp.search.table import MemoryTable, Pool, meaning_of
from cxp.search.vectors import Matrix, Similarity, VectorStore

_BATCH = 32
_MAX_THREADS = 4


class Meanings:
    """Methods other than `fill` must be called through the table's `run`."""

    def __init__(self, table: MemoryTable, model: Model, folder: Path) -> None:
        self.table = table
        self.model = model
        self.store = VectorStore(folder / f"{model.key}.db")
        self._matrices: dict[Path, Matrix] = {}
        self._rows_from = table.db

    def matrices(self, pools: Sequence[Pool]) -> list[Matrix]:
        if database.identity(self.store.path) != self.store.identity:
            self._reopen()
        try:
            return [self._matrix(pool.path) for pool in pools]
        except sqlite3.DatabaseError as error:
            if database.is_damage(error):  # in which file, SQLite does not say
                database.remove(self.store.path)
            raise

    def _reopen(self) -> None:
        self.store.db.close()
        self.store = VectorStore(self.store.path)
        self._matrices = {}

    def _matrix(self, root: Path) -> Matrix:
        if self._rows_from is not self.table.db:  # it was rebuilt, and its rows numbered anew
            self._matrices, self._rows_from = {}, self.table.db
        matrix = self._matrices.setdefault(root, Matrix())
        last = self.table.db.execute("SELECT coalesce(max(row), 0) FROM items").fetchone()[0]
        query = "SELECT row, digest FROM items WHERE row > ? AND row <= ? AND +pool = ?"
        new = self.table.db.execute(query, (matrix.last_row, last, self.table.pool(root)))
        matrix.extend(new, self.store)
        matrix.last_row = last
        return matrix

    def missing(self, pools: Sequence[Pool]) -> int:
        return sum(len(matrix.missing) for matrix in self.matrices(pools))

    def similarity(self, pools: Sequence[Pool], vector: bytes) -> Similarity:
        return Similarity(vector, self.matrices(pools))

    def fill(self, pools: Sequence[Pool], progress: Callable[[int], bool] | None = None) -> None:
        """Embed what has no vector, holding the table only between batches.

        `progress` is told how many are left, and stops the work by returning False.
        """
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
            while True:
                texts, left = self.table.run(lambda: self._next_batch(pools))
                if not left or (progress and not progress(left)):
                    return
                vectors = dict(
                    zip(texts, threads.map(self.model.embed, texts.values()), strict=True)
                )
                self.table.run(lambda done=vectors: self.store.put(done.items()))  # type: ignore[misc]

    def _next_batch(self, pools: Sequence[Pool]) -> tuple[dict[bytes, str], int]:
        waiting = [matrix for matrix in self.matrices(pools) if matrix.missing]
        if not waiting:
            return {}, 0
        left = sum(len(matrix.missing) for matrix in waiting)
        missing = waiting[0].missing
        rows = list(missing)[-max(_BATCH, min(left // 100, 512)) :]
        query = f"SELECT row FROM items WHERE row IN {numbers(rows)}"
        alive = self.table.load(pools, [row for (row,) in self.table.db.execute(query)])
        for row in set(rows) - alive.keys():
            del missing[row]
        return {missing[row]: meaning_of(memory) for row, memory in alive.items()}, left


def forget(folder: Path, digests: Collection[bytes]) -> None:
    """Remove these vectors, whichever model made them."""
    for path in folder.glob("*.db"):
        store = VectorStore(path)
        store.remove(digests)
        store.db.close()
