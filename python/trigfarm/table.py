"""A table of several events, as flat columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def starts_of(counts: Array) -> Array:
    return np.cumsum(counts, dtype=np.int64) - counts


def gather_runs(starts: Array, counts: Array) -> Array:
    """The indices of some runs of an array, one run after the other."""
    indices: Array = np.repeat(starts - starts_of(counts), counts)
    indices += np.arange(len(indices))
    return indices


def order_by_id(det_ids: Array, counts: Array) -> Array:
    """The order that sorts each event's `counts` rows. Rows with the same id keep theirs."""
    event_of_row = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
    return np.argsort(event_of_row << 32 | det_ids, kind="stable")


@dataclass(frozen=True)
class Table:
    """Each column has one element for each row; `table["event"]` repeats the event's number for each of its rows."""

    events: dict[str, Array]
    """run, lumi and event, with one element for each event."""
    counts: Array
    """The rows of each event."""
    columns: dict[str, Array]
    lists: dict[str, Array] = field(default_factory=dict)
    """Flat arrays of which each row owns `columns["size"]` elements, such as a cluster's amplitudes."""

    def __len__(self) -> int:
        return int(self.counts.sum())

    def __getitem__(self, name: str) -> Array:
        if name in self.events:
            return np.repeat(self.events[name], self.counts)
        if name not in self.columns and name not in self.lists:
            raise KeyError(f"no column {name!r}; there are {', '.join([*self.events, *self.columns, *self.lists])}")
        return self.lists[name] if name in self.lists else self.columns[name]

    def take_events(self, indices: Array) -> Table:
        if np.array_equal(indices, np.arange(len(self.counts))):
            return self
        counts = self.counts[indices]
        rows = gather_runs(starts_of(self.counts)[indices], counts)
        return self._take_rows(rows, {name: values[indices] for name, values in self.events.items()}, counts)

    def sorted_by_id(self) -> Table:
        return self._take_rows(order_by_id(self.columns["det_id"], self.counts), self.events, self.counts)

    def _take_rows(self, rows: Array, events: dict[str, Array], counts: Array) -> Table:
        lists = {}
        if self.lists:
            sizes = self.columns["size"]
            elements = gather_runs(starts_of(sizes)[rows], sizes[rows])
            lists = {name: values[elements] for name, values in self.lists.items()}
        return Table(events, counts, {name: values[rows] for name, values in self.columns.items()}, lists)

    @staticmethod
    def concatenate(tables: Sequence[Table]) -> Table:
        """Keeps the columns that all of them have."""

        def join(parts: list[dict[str, Array]]) -> dict[str, Array]:
            shared = [name for name in parts[0] if all(name in part for part in parts)]
            return {name: np.concatenate([part[name] for part in parts]) for name in shared}

        return Table(
            join([table.events for table in tables]),
            np.concatenate([table.counts for table in tables]),
            join([table.columns for table in tables]),
            join([table.lists for table in tables]),
        )
