"""Result files, as `trigfarm record` and `trigfarm process --out` write them."""

from __future__ import annotations

import logging
import mmap
import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from crc32c import crc32c

from .batch import FORMAT_VERSION, Batch, FormatError
from .table import Array, Table, starts_of

_FILE_HEADER = struct.Struct("<8sIIQII")
_FRAME = struct.Struct("<4sIQIIII")


def _frame_at(data: memoryview, position: int) -> tuple[Batch, int]:
    start = position + _FRAME.size
    if start > len(data):
        raise FormatError("the file is cut short")
    magic, header_size, body_size, header_crc, body_crc, _, own_crc = _FRAME.unpack_from(data, position)
    if magic != b"TFRB" or crc32c(data[position : start - 4]) != own_crc:
        raise FormatError("a batch's frame is damaged")
    end = start + header_size + body_size
    if end > len(data):
        raise FormatError("the file is cut short")
    header, body = data[start : start + header_size], data[start + header_size : end]
    if crc32c(header) != header_crc or crc32c(body) != body_crc:
        raise FormatError("a batch's checksum differs")
    return Batch(bytes(header), body), end


def _batches_in(path: Path) -> Iterator[Batch]:
    if path.stat().st_size == 0:
        return
    with path.open("rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    position = _FILE_HEADER.size
    if len(data) < position or bytes(data[:8]) != b"TFRESULT":
        raise FormatError(f"{path}: not a trigfarm result file")
    _, version, closed, safe_size, _, own_crc = _FILE_HEADER.unpack_from(data)
    if crc32c(data[: position - 4]) != own_crc:
        raise FormatError(f"{path}: the file header's checksum differs")
    if version != FORMAT_VERSION:
        raise FormatError(f"{path}: result format version {version} is not {FORMAT_VERSION}; a newer trigfarm wrote it")
    while position < max(len(data), safe_size):
        try:
            batch, position = _frame_at(data, position)
        except FormatError as error:
            if closed or position < safe_size:
                raise FormatError(f"{path}: byte {position}: {error}") from None
            warnings.warn(
                f"{path}: byte {position}: torn end; a batch that was never acknowledged is skipped", stacklevel=2
            )
            return
        yield batch


def _drop_repeats(batches: Sequence[Batch]) -> None:
    """Keeps one whole copy of each event, or else the parts that each bring a new source."""
    runs, events = (np.concatenate([b.columns[name] for b in batches]) for name in ("events.run", "events.event"))
    firsts = starts_of(np.array([len(batch) for batch in batches]))
    missing = {
        int(first) + row: lacks for b, first in zip(batches, firsts) for row, lacks in b.missing_sources().items()
    }
    is_part = np.zeros(len(events), bool)
    is_part[list(missing)] = True

    order = np.lexsort((is_part, events, runs))
    leads: Array = np.ones(len(order), bool)
    leads[1:] = (runs[order][1:] != runs[order][:-1]) | (events[order][1:] != events[order][:-1])
    keep = np.zeros(len(order), bool)
    keep[order[leads]] = True
    lacking: frozenset[int] = frozenset()
    for place in np.flatnonzero(is_part[order]):
        own = missing[order[place]]
        if leads[place]:
            lacking = own
        elif not is_part[order[place - 1]]:
            lacking = frozenset()
        keep[order[place]] |= bool(lacking - own)
        lacking &= own

    for batch, first in zip(batches, firsts):
        batch.rows = np.flatnonzero(keep[first : first + len(batch)])
    if not keep.all():
        logging.getLogger("trigfarm").info("%d repeats were dropped", len(keep) - keep.sum())


def read(*paths: str | os.PathLike[str]) -> list[Batch]:
    """The batches of some result files, or folders of them, with each event once. The files are mapped, not loaded."""
    files = [file for path in map(Path, paths) for file in (sorted(path.rglob("*.tfr")) if path.is_dir() else [path])]
    batches = [batch for file in files for batch in _batches_in(file)]
    if batches:
        _drop_repeats(batches)
    return [batch for batch in batches if len(batch) > 0]


def load(path: str | os.PathLike[str], table: str) -> Table:
    """One table of all events, by run and event, in memory."""
    batches = read(path)
    if not batches:
        raise FileNotFoundError(f"{path}: holds no recorded events")
    whole = Table.concatenate([batch.table(table) for batch in batches])
    return whole.take_events(np.lexsort((whole.events["event"], whole.events["run"])))
