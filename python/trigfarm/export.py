"""Tables as Awkward arrays and ROOT trees. These need `pip install trigfarm[hep]`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .table import Table


def to_awkward(table: Table) -> Any:
    """One record for each event: run, lumi, event, and a list for each column."""
    import awkward as ak

    rows = dict(table.columns) | {name: ak.unflatten(flat, table.columns["size"]) for name, flat in table.lists.items()}
    by_event = {name: ak.unflatten(values, table.counts) for name, values in rows.items()}
    return ak.Array(table.events | by_event)


def to_root(path: str | os.PathLike[str], tables: Mapping[str, Table]) -> None:
    """Writes a new ROOT file, with a TTree for each table and an entry for each row."""
    import awkward as ak
    import uproot

    with uproot.create(path) as file:
        for name, table in tables.items():
            branches: dict[str, Any] = {column: table[column] for column in [*table.events, *table.columns]}
            branches |= {column: ak.unflatten(flat, table.columns["size"]) for column, flat in table.lists.items()}
            types = {column: ak.Array(values).type.content for column, values in branches.items()}
            texts = {column: ak.Array(values.tolist()) for column, values in branches.items() if _is_text(values)}
            tree = file.mktree(name, types)
            if len(table) > 0:
                tree.extend(branches | texts)


def _is_text(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind == "U"
