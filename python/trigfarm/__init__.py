"""Reads trigfarm results, live or recorded, as NumPy arrays."""

from .batch import Batch, FormatError
from .export import to_awkward, to_root
from .files import load, read
from .network import Keys, consume, watch
from .table import Table

__all__ = ["Batch", "FormatError", "Keys", "Table", "consume", "load", "read", "to_awkward", "to_root", "watch"]
