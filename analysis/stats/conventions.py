"""The choices behind every agreement figure. The first option of each is its default."""

from dataclasses import dataclass
from typing import Literal

Invalid = Literal["wrong", "tie", "drop"]
Orders = Literal["net", "each", "agree", "tie"]
Reference = Literal["each", "majority", "mean", "gold", "adjudicated"]
Ties = Literal["keep", "drop"]
Orientation = Literal["mirrored", "stored", "shown"]


@dataclass(frozen=True)
class Conventions:
    invalid: Invalid = "wrong"
    orders: Orders = "net"
    reference: Reference = "each"
    ties: Ties = "keep"
    orientation: Orientation = "mirrored"


# For each convention: the question that it settles, and what each option does.
DESCRIPTIONS: dict[str, tuple[str, dict[str, str]]] = {
    "invalid": (
        "A reply with no verdict",
        {"wrong": "counts as wrong", "tie": "counts as a tie", "drop": "is left out"},
    ),
    "orders": (
        "The judge's two orders",
        {
            "net": "make one net vote",
            "each": "count separately, half each",
            "agree": "must agree, or count as wrong",
            "tie": "must agree, or count as a tie",
        },
    ),
    "reference": (
        "The judge is compared with",
        {
            "each": "each person's vote",
            "majority": "the majority",
            "mean": "the mean vote",
            "gold": "the gold labels",
            "adjudicated": "each vote, or an expert's ruling where there is one",
        },
    ),
    "ties": ("Ties", {"keep": "are kept", "drop": "are left out"}),
    "orientation": (
        "Sides",
        {
            "mirrored": "are mirrored, so A and B are interchangeable",
            "stored": "are A and B as imported",
            "shown": "are first and second as shown",
        },
    ),
}
