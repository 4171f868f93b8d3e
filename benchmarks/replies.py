"""How real judges' replies are read: `python -m benchmarks.replies FILE [--differences]`.

FILE has a JSON object a line, with `format`, `reply` and the verdict that its source `recorded`.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import django

import jurybox  # noqa: F401
lazy from judging.protocols.base import Reply
lazy from judging.replies import read_reply
lazy from judging.replies.base import Asked

_FORMATS = {
    "last_line_1_2_3": "number",
    "reasoning_then_output_a_b": "output",
    "output_a_b": "output",
    "json_per_criterion": "json",
    "score_0_9": "score",
}
_SIDES = {0: "first", 1: "tie", 2: "second"}


def outcomes(path: Path) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """Each row, how our reading stands to its record, and our reading."""
    for row in map(json.loads, filter(None, path.read_text().split("\n"))):
        name, recorded = _FORMATS[row["format"]], row["recorded"]
        recorded = list(recorded.values()) if name == "json" else [recorded]
        asked = (
            Asked("score", {n: str(n) for n in range(1, 11)})
            if name == "score"
            else Asked("pair", _SIDES)
        )
        values = [
            one.value
            for one in read_reply(
                name, Reply(row["reply"], True, 0, 0), [asked] * len(recorded), []
            )
        ]
        if None in values:
            yield row, "invalid", None
        else:
            ours = [
                f"{value:g}" if name == "score" else _SIDES[int(value or 0)] for value in values
            ]
            yield row, "same" if ours == recorded else "different", ours


if __name__ == "__main__":
    django.setup()
    found = list(outcomes(Path(sys.argv[1])))
    counts = Counter((row["format"], outcome) for row, outcome, _ in found)
    for format in _FORMATS:
        print(
            format,
            {outcome: counts[format, outcome] for outcome in ("same", "different", "invalid")},
        )
    for row, outcome, ours in found if "--differences" in sys.argv else ():
        if outcome == "different":
            print(f"\n{row['source']}: recorded {row['recorded']}, read {ours}\n{row['reply']}")
