"""Text files, line by line."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import BinaryIO, TextIO

from studies.formats import limits
from studies.formats.rows import BadInput, Reading

TOO_LONG = f"a row is longer than {limits.size(limits.ROW_BYTES)}, the limit"


@contextmanager
def decoded(stream: BinaryIO, reading: Reading) -> Iterator[TextIO]:
    try:
        text = io.TextIOWrapper(stream, reading.encoding or "utf-8-sig", newline="")
    except LookupError, ValueError:
        raise BadInput(f"{reading.encoding!r} is not a text encoding") from None
    try:
        yield text
    finally:
        # A wrapper closes its stream when it is collected, and the stream is the caller's.
        if not stream.closed:
            text.detach()


def lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(limits.ROW_BYTES):
        if len(line) == limits.ROW_BYTES:
            raise BadInput(TOO_LONG)
        yield line


def written_aside[T](write: Callable[[T], bytes], batches: Iterable[T]) -> Iterator[bytes]:
    """Each batch is written on another core while the next is read from the database."""
    with ThreadPoolExecutor(1) as pool:
        started = (pool.submit(write, batch) for batch in batches)
        for written, _ in pairwise(chain(started, [None])):
            assert written
            yield written.result()
