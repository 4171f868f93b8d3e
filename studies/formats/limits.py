"""What an import refuses, set well above real use."""

FILE_BYTES = 8 * 2**30  # after decompression
ROW_BYTES = 32 * 2**20
ROWS = 20_000_000
COLUMNS = 1_000
NESTING = 32
# Reading stops once it has found this many.
PROBLEMS = 20
# Text compresses about fivefold, and the most repetitive real files a few hundredfold.
COMPRESSION_RATIO = 500
SMALL_BYTES = 256 * 2**20  # a file may expand to this size at any ratio
# A sheet is unpacked whole, where every other type is read row by row.
SHEET_BYTES = 2**30
SHEET_CELLS = 30_000_000


def expanded_limit(stored_bytes: int) -> int:
    return min(FILE_BYTES, max(SMALL_BYTES, stored_bytes * COMPRESSION_RATIO))


def size(count: int) -> str:
    return f"{count / 2**30:.3g} GB" if count >= 2**30 else f"{count / 2**20:.3g} MB"
