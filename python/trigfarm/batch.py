"""One batch of results, and its expansion into tables."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any, Callable

import numpy as np

from .table import Array, Table, gather_runs, order_by_id

FORMAT_VERSION = 1


class FormatError(ValueError):
    """Results that are damaged, or that a newer trigfarm wrote."""


class Batch:
    """The results of some events of one lumi section. `columns` holds them as they were sent, with no copy."""

    def __init__(self, header: bytes, body: bytes | memoryview) -> None:
        try:
            self.header: dict[str, Any] = json.loads(header)
            version = self.header["version"]
            described = self.header["columns"] if version == FORMAT_VERSION else []
            self.columns = {c["name"]: np.frombuffer(body, c["dtype"], c["count"], c["offset"]) for c in described}
        except (KeyError, TypeError, ValueError) as error:
            raise FormatError(f"malformed batch: {error!r}") from error
        if version != FORMAT_VERSION:
            raise FormatError(f"result format version {version} is not {FORMAT_VERSION}; a newer trigfarm wrote it")
        self.rows: Array = np.arange(len(self.columns["events.event"]))
        """The events that `table` gives: all but the repeats, if the batch comes from `read`."""

    def __len__(self) -> int:
        return len(self.rows)

    def table(self, name: str) -> Table:
        if name not in _EXPANDERS:
            raise KeyError(f"no table {name!r}; there are {', '.join(_EXPANDERS)}")
        return _EXPANDERS[name](self).take_events(self.rows)

    def missing_sources(self) -> dict[int, frozenset[int]]:
        """By row, for the events that are parts."""
        missing: dict[int, frozenset[int]] = {}
        chosen = self.columns["faults.code"] == self.header["fault_names"].index("missing_source")
        for row, source in zip(
            self.columns["faults.row"][chosen].tolist(), self.columns["faults.fed"][chosen].tolist()
        ):
            missing[row] = missing.get(row, frozenset()) | {source}
        return missing


def _fields(batch: Batch, group: str) -> dict[str, Array]:
    fields = {name.split(".")[1]: values for name, values in batch.columns.items() if name.split(".")[0] == group}
    if not fields:
        raise KeyError(f"the results have no {group}; [results] tables chooses what is published")
    return fields


def _table(batch: Batch, columns: dict[str, Array], counts: Array) -> Table:
    events = {name: batch.columns[f"events.{name}"] for name in ("run", "lumi", "event")}
    return Table(events, counts.astype(np.int64), columns)


def _group(batch: Batch, group: str) -> Table:
    return _table(batch, _fields(batch, group), batch.columns[f"events.{group}"])


def _events(batch: Batch) -> Table:
    names = ("l1_id", "bx", "orbit", "trigger_type", "tcds_event", "latency_ns", "source_time_ns")
    return _table(batch, {n: batch.columns[f"events.{n}"] for n in names}, np.ones(len(batch.columns["events.run"])))


def _faults(batch: Batch) -> Table:
    fields = _fields(batch, "faults")
    names = np.array(batch.header["fault_names"])[fields["code"]]
    order = np.lexsort((names, fields["fed"], fields["row"]))
    counts = np.bincount(fields["row"], minlength=len(batch.columns["events.run"]))
    return _table(batch, {"fed": fields["fed"][order], "fault": names[order]}, counts)


def _running_sum(values: Array) -> Array:
    """Starts with 0. It may wrap, for only differences are taken of it."""
    sums = np.zeros(len(values) + 1, np.uint32)
    np.cumsum(values, dtype=np.uint32, out=sums[1:])
    return sums


def _amplitude_edges(words: Array) -> Array:
    """Where each cluster word's amplitudes start, and then the end."""
    return _running_sum((words >> 10 & 31) + 1)


def _strip_clusters(batch: Batch) -> Table:
    words = _fields(batch, "strip_clusters")["word"]
    ids = batch.columns["strip_modules.det_id"]

    # Modules are far fewer than clusters, so they are sorted, and take their words and amplitudes along.
    order = order_by_id(ids, batch.columns["events.strip_modules"])
    word_edges = np.append(np.flatnonzero(words >= 0x8000), len(words))
    adc_edges = _amplitude_edges(words)[word_edges].astype(np.int64)
    amplitudes = batch.columns["strip_amplitudes.adc"].take(gather_runs(adc_edges[order], np.diff(adc_edges)[order]))
    module_words = np.diff(word_edges)[order]
    words = words.take(gather_runs(word_edges[order], module_words))

    firsts = np.flatnonzero(words & 1023 != 1023)  # The other words continue a wide cluster.
    edges = _amplitude_edges(words).take(np.append(firsts, len(words)))
    sizes = np.diff(edges)
    sums = _running_sum(amplitudes)
    at_edges = sums.take(edges)
    charge = np.diff(at_edges)
    moment = sizes * at_edges[1:] - np.diff(_running_sum(sums[1:]).take(edges))
    centre = np.divide(moment, charge, out=(sizes - 1) / 2, where=charge > 0)
    first_strip = words.take(firsts) & 1023
    columns = {
        "det_id": np.repeat(ids[order], np.diff(np.searchsorted(firsts, np.cumsum(module_words)), prepend=0)),
        "first_strip": first_strip,
        "size": sizes.astype(np.int16),
        "charge": charge.astype(np.int32),
        "barycentre": (first_strip + centre + 0.5).astype(np.float32),
    }
    counts = np.diff(np.searchsorted(firsts, np.cumsum(batch.columns["events.strip_clusters"])), prepend=0)
    return replace(_table(batch, columns, counts), lists={"amplitudes": amplitudes})


def _strip_digis(batch: Batch) -> Table:
    table = _group(batch, "strip_digis")
    modules = _fields(batch, "strip_digi_modules")
    return replace(
        table, columns={"det_id": np.repeat(modules["det_id"], modules["digis"]), **table.columns}
    ).sorted_by_id()


def _ecal_hits(batch: Batch) -> Table:
    table = _group(batch, "ecal_hits")
    flags = table.columns["flags"].astype(np.uint32)
    table.columns["flags"] = flags & 1 | (flags >> 1 & 7) << 4 | (flags >> 4 & 7) << 8 | (flags >> 7) << 17
    return table.sorted_by_id()


def _ecal_digis(batch: Batch) -> Table:
    table = _group(batch, "ecal_digis")
    table.columns["samples"] = batch.columns["ecal_samples.sample"].reshape(-1, 16)
    return table.sorted_by_id()


def _hgcal_hits(batch: Batch) -> Table:
    table = _group(batch, "hgcal_hits")
    flags = table.columns["flags"].astype(np.uint32)
    table.columns["flags"] = flags & 1 | (flags >> 1) << 16
    return table


def _hgcal_digis(batch: Batch) -> Table:
    table = _group(batch, "hgcal_digis")
    packets = _fields(batch, "hgcal_packets")
    place = {name: np.repeat(packets[name], packets["digis"]) for name in ("fed", "block", "econd")}
    place["erx"], place["channel"] = np.divmod(table.columns.pop("index"), 37)
    return replace(table, columns=place | table.columns)


_EXPANDERS: dict[str, Callable[[Batch], Table]] = {
    "events": _events,
    "faults": _faults,
    "strip_clusters": _strip_clusters,
    "strip_digis": _strip_digis,
    "ecal_hits": _ecal_hits,
    "ecal_digis": _ecal_digis,
    "hgcal_hits": _hgcal_hits,
    "hgcal_digis": _hgcal_digis,
}
