"""Writing an output file so that a failed or killed process leaves no part of it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def write_atomically(chunks: Iterable[bytes], path: Path) -> None:
    with open_atomically(path) as file:
        file.writelines(chunks)


@contextmanager
def open_atomically(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Yield a file that creates or replaces `path` once the block ends and its data is on disk.

    With `O_TMPFILE` the data has no name until then. Without it, as on macOS, a killed process
    leaves `.NAME.partial`, which the next write to `path` removes.
    """
    directory = path.parent.resolve(strict=True)
    partial_path = directory / f".{path.name[:200]}.partial"
    partial_path.unlink(missing_ok=True)
    unnamed_descriptor = _open_unnamed(directory, mode)
    descriptor = unnamed_descriptor or os.open(
        partial_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode
    )
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
            if unnamed_descriptor:
                # A link cannot replace a file, so the rename below does that.
                os.link(f"/proc/self/fd/{descriptor}", partial_path, follow_symlinks=True)
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _open_unnamed(directory: Path, mode: int) -> int | None:
    """Return a descriptor that can be linked into `directory`, or None if that is unsupported."""
    if (flag := getattr(os, "O_TMPFILE", None)) and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(directory, flag | os.O_WRONLY, mode)
    return None
