"""Finding the AMDGPU code objects in a file: itself, or those in its offload bundles.

A plain bundle, an archive and a program all hold each object whole, so objects are found by their
ELF headers, and only a compressed bundle needs its own layout (clang's OffloadBundler.cpp).
"""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
import mmap
import re
import struct
import zlib
from collections.abc import Iterator

from ldsx.base.cancel import token_in_force
from ldsx.base.errors import LdsxError
from ldsx.syntax.limits import MAX_BUNDLE_BYTES

Data = bytes | mmap.mmap

_OBJECT = re.compile(rb"(?s)\x7fELF\x02\x01\x01.{9}[\x01\x03]\x00\xe0\x00\x01\x00\x00\x00")
_COMPRESSED = re.compile(
    rb"(?s)CCOB(?:\x01\x00(?P<v1>.{14})|\x02\x00(?P<v2>.{18})|\x03\x00(?P<v3>.{26}))"
    rb"(?=(?P<zstd>\x28\xb5\x2f\xfd)|\x78)"
)
_HEADERS = {"v1": "<2xI8x", "v2": "<6xI8x", "v3": "<10xQ8x"}
"""Each version's method, compressed size, full size and hash. Only the full size is needed."""
_NO_BITS = 8


def code_objects_in(data: Data) -> Iterator[bytes]:
    """Raises for one that is cut short or damaged, since it may hold the faulty kernel."""
    yield from _plain(data)
    for bundle in _COMPRESSED.finditer(data):
        token_in_force().check()
        version = next(each for each in _HEADERS if bundle[each])
        (size,) = struct.unpack(_HEADERS[version], bundle[version])
        if size > MAX_BUNDLE_BYTES:
            raise LdsxError(f"a bundle in it is over the limit of {MAX_BUNDLE_BYTES >> 30} GiB")
        # Neither method makes data more than slightly longer.
        packed = data[bundle.end() : bundle.end() + size + size // 64 + 1024]
        whole = _from_zstd(packed, size) if bundle["zstd"] else _from_zlib(packed, size)
        if whole is None or len(whole) != size:
            raise LdsxError(f"the compressed bundle at byte {bundle.start():,} is damaged")
        yield from _plain(whole)


def _plain(data: Data) -> Iterator[bytes]:
    end = 0
    while header := _OBJECT.search(data, end):
        start = header.start()
        try:
            end = start + _size_of_object(data, start)
        except (struct.error, OverflowError):
            end = len(data) + 1
        if end > len(data):
            where = f" at byte {start:,}" * bool(start)
            raise LdsxError(f"the code object{where} is cut short")
        yield data[start:end]


def _size_of_object(data: Data, start: int) -> int:
    table, entry_size, count = struct.unpack_from("<40xQ10xHH", data, start)
    size = max(64, table + entry_size * count)
    for index in range(count):
        kind, offset, length = struct.unpack_from("<4xI16xQQ", data, start + table + index * 64)
        size = size if kind == _NO_BITS else max(size, offset + length)
    return int(size)


def _from_zlib(packed: bytes, size: int) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(packed, size + 1)
    except zlib.error:
        return None


def _from_zstd(packed: bytes, size: int) -> bytes | None:
    library, count = _zstd(), ctypes.c_size_t
    length = library.ZSTD_findFrameCompressedSize(packed, count(len(packed)))
    if length > len(packed):  # an error is a small negative number
        return None
    whole = ctypes.create_string_buffer(size)
    made = library.ZSTD_decompress(whole, count(size), packed, count(length))
    return whole.raw if made == size else None


@functools.cache
def _zstd() -> ctypes.CDLL:
    """LLVM's own programs load this library, so it is wherever a disassembler is."""
    try:
        library = ctypes.CDLL(ctypes.util.find_library("zstd") or "libzstd.so.1")
    except OSError:
        raise LdsxError("its bundles are compressed, and libzstd is not installed") from None
    library.ZSTD_findFrameCompressedSize.restype = ctypes.c_size_t
    library.ZSTD_decompress.restype = ctypes.c_size_t
    return library
