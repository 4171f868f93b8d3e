"""File types. Each module has `read`, `write` and `MEDIA_TYPE`."""

import gzip
import io
import zlib
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

from studies.formats import limits
from studies.formats.rows import BadInput, NumberedRows, Reading

# Modules are named, not imported: a command that reads CSV should not wait for Arrow to load.
_BY_SUFFIX = {
    "csv": "delimited",
    "tsv": "delimited",
    "txt": "delimited",
    "json": "json_rows",
    "jsonl": "json_rows",
    "ndjson": "json_rows",
    "xlsx": "xlsx",
    "parquet": "parquet",
}
EXPORT_FORMATS = ("csv", "jsonl", "parquet", "xlsx")


def container(suffix: str) -> ModuleType:
    if suffix not in _BY_SUFFIX:
        raise BadInput(f"the name must end in one of .{', .'.join(_BY_SUFFIX)}, or that and .gz")
    return import_module(f"{__name__}.{_BY_SUFFIX[suffix]}")


class _Bounded(io.RawIOBase):
    """A gzip stream that stops at the limit, since its own size field can lie."""

    def __init__(self, stream: BinaryIO, limit: int) -> None:
        self._stream, self._limit = gzip.GzipFile(fileobj=stream), limit

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        if self._stream.tell() > self._limit:
            raise BadInput(f"it unpacks to more than {limits.size(self._limit)}, the limit")
        return count

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def read_rows(stream: BinaryIO, name: str, reading: Reading) -> NumberedRows:
    """The rows of a file, each with the number under which its user would find it."""
    stored = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if stored > limits.FILE_BYTES:
        raise BadInput(f"it is larger than {limits.size(limits.FILE_BYTES)}, the limit")
    limit = limits.expanded_limit(stored)
    name = name.lower()
    if name.endswith(".gz"):
        stream = io.BufferedReader(_Bounded(stream, limit), 2**16)
    module = container(Path(name.removesuffix(".gz")).suffix.lstrip("."))
    try:
        for count, numbered in enumerate(module.read(stream, reading, limit)):
            if count == limits.ROWS:
                raise BadInput(f"it has more than {limits.ROWS:,} rows, the limit")
            yield numbered
    except UnicodeError:
        raise BadInput(
            f"it is not {reading.encoding or 'UTF-8'} text. Save it as UTF-8 (in Excel, "
            "“CSV UTF-8”), or name its encoding (--encoding cp1252, --encoding utf-16)"
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BadInput(f"it is not a whole gzip file ({error})") from None
