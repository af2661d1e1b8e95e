"""How much a MATLAB file would unpack to. Its table of contents leaves out whatever lies inside structs and cells."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from acclimate.storage.limits import check_unpacked_size

_HEADER, _COMPRESSED, _PIECE = 128, 15, 2**16


def check_matlab_size(path: Path) -> None:
    import h5py

    with h5py.File(path) if (is_hdf5 := h5py.is_hdf5(path)) else path.open("rb") as file:
        total = 0
        for size in _hdf5_sizes(file, file) if is_hdf5 else _version_5_sizes(file):
            check_unpacked_size(path, total := total + size)


def _hdf5_sizes(node: Any, file: Any) -> Iterator[int]:
    """A cell holds references, and each is read as a copy of what it refers to."""
    import h5py

    if isinstance(node, h5py.Group):
        for name in node.keys() - {"#refs#"}:
            yield from _hdf5_sizes(node[name], file)
    elif isinstance(node, h5py.Dataset):
        yield node.nbytes
        for reference in filter(None, node[()].flat if h5py.check_ref_dtype(node.dtype) else []):
            yield from _hdf5_sizes(file[reference], file)


def _version_5_sizes(file: BinaryIO) -> Iterator[int]:
    order = "<" if file.read(_HEADER).endswith(b"IM") else ">"
    while len(tag := file.read(8)) == 8:
        kind, stored = struct.unpack(f"{order}II", tag)
        inflater = zlib.decompressobj()
        while stored and (piece := file.read(min(stored, _PIECE))):
            stored -= len(piece)
            yield len(inflater.decompress(piece) if kind == _COMPRESSED else piece)
