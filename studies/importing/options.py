"""What a user can say about an import, and what it says back."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from studies.criteria import MAX_CATEGORIES
from studies.errors import Refusal
from studies.formats import limits
from studies.formats.rows import Reading
from studies.plurals import format_count

MAX_PROBLEMS = limits.PROBLEMS
MAX_LISTED = 1_000
PAIRINGS = {
    "none": "Grade or score each one alone",
    "all": "Pair all against all",
    "baseline": "Pair all against a baseline",
    "sample": "Pair a balanced sample",
}
Progress = Callable[[float], None]


def assignments(written: Iterable[str] | None, shape: str) -> list[tuple[str, str]]:
    pairs = [one.partition("=") for one in written or () if one.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise Refusal(f"Write it as {shape}.")
    return [(left.strip(), right.strip()) for left, _, right in pairs]


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    reading: Reading = field(default_factory=Reading)

    @property
    def kind(self) -> str:
        return {".toml": "setup", ".zip": "archive"}.get(Path(self.name).suffix.lower(), "table")


@dataclass(frozen=True)
class Options:
    # These four fill in for a column that the file lacks.
    task: str = ""
    criterion: str = ""
    rater_kind: str = ""
    simulated: bool = False
    # Whether new criteria allow a tie. None infers it from the votes.
    ties: bool | None = None
    # The file's own spellings, such as {"1": "a", "2": "b"}.
    answers: dict[str, str] = field(default_factory=dict)
    # Grades, best first and separated by commas. A new criterion takes the first of these lists
    # that holds all of its grades.
    grades: list[str] = field(default_factory=list)
    skip_unusable: bool = False
    # The labels are further votes, even where they equal stored ones.
    more_votes: bool = False
    # The items that people labelled here were chosen at random from the study's.
    random_sample: bool = False
    # What becomes of single responses: one of PAIRINGS. Empty leaves it to the file's format.
    pairing: str = ""
    baseline: str = ""
    per_prompt: int = 3
    seed: int = 0
    # A set-up file's new wording only corrects the old, so its criteria keep their labels.
    same_meaning: bool = False
    # The file holds prompts for models to answer, and no responses.
    prompts_only: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.pairing not in ("", *PAIRINGS):
            raise Refusal(
                f"There is no pairing {self.pairing!r}. Choose from {', '.join(PAIRINGS)}."
            )
        if self.baseline and self.pairing not in ("", "baseline"):
            raise Refusal(
                "A baseline is for pairing against a baseline. Leave it out, or choose that."
            )
        if self.pairing == "baseline" and not self.baseline:
            raise Refusal("Name the model that is the baseline.")
        if self.baseline:
            object.__setattr__(self, "pairing", "baseline")
        if not 1 <= self.per_prompt <= 1000:
            raise Refusal("A sample has from 1 to 1,000 pairs a prompt.")
        if max(len(self.task), len(self.criterion)) > 200:
            raise Refusal("The name of a task or criterion has at most 200 characters.")
        for order in self.grade_orders:
            names = {grade.casefold() for grade in order}
            if len(names) != len(order) or not 2 <= len(order) <= MAX_CATEGORIES or "" in names:
                raise Refusal(
                    f"List from 2 to {MAX_CATEGORIES} different grades, best first and separated "
                    f"by commas, not {','.join(order)!r}."
                )

    @property
    def grade_orders(self) -> list[list[str]]:
        """Each of `grades` is a CSV row, so a grade that holds a comma goes in double quotes."""
        lines = (line for text in self.grades for line in text.splitlines() if line.strip())
        rows = (next(csv.reader([line], skipinitialspace=True)) for line in lines)
        return [[grade.strip() for grade in row] for row in rows]


@dataclass(frozen=True)
class Problem:
    file: str
    row: int | None
    column: str
    cause: str
    # The user may choose to leave this answer out.
    unusable: bool = False

    def __str__(self) -> str:
        place = [self.file, self.row and f"row {self.row}", self.column and f"column {self.column}"]
        where = ", ".join(str(part) for part in place if part)
        return f"{where}: {self.cause}." if where else f"{self.cause}."


@dataclass
class Summary:
    items: int = 0
    known_items: int = 0
    labels: int = 0
    known_labels: int = 0
    prompts: int = 0  # that came without a response
    tasks: int = 0
    models: int = 0
    inferred: list[str] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    left_out_count: int = 0
    # Known items whose metadata or purpose changed.
    updated_items: int = 0
    # Rows without labels, and named people's labels, that repeat earlier ones in this import.
    merged_rows: int = 0
    merged_labels: int = 0

    def leave_out(self, problem: Problem) -> None:
        self.left_out_count += 1
        if self.left_out_count <= MAX_LISTED:
            self.left_out.append(problem)

    def __str__(self) -> str:
        sentences = [f"Added {_format_totals(self.items, self.labels)}."]
        if self.prompts:
            sentences.append(f"Read {format_count(self.prompts, 'prompt')}, for models to answer.")
        sentences += self.describe_repeats()
        if self.left_out_count:
            sentences.append(f"Left out {format_count(self.left_out_count, 'unusable answer')}.")
        return " ".join(sentences)

    def describe_repeats(self) -> list[str]:
        """Return sentences on the rows that added nothing, true of a dry run too."""
        sentences = []
        if self.known_items or self.known_labels:
            totals = _format_totals(self.known_items, self.known_labels)
            sentences.append(f"Already there: {totals}.")
        if self.updated_items:
            items = format_count(self.updated_items, "item")
            sentences.append(f"Updated with new metadata or a new purpose: {items}.")
        counts = {"repeated row": self.merged_rows, "repeated label": self.merged_labels}
        if merged := [format_count(count, noun) for noun, count in counts.items() if count]:
            sentences.append(f"Merged with earlier ones: {' and '.join(merged)}.")
        return sentences


def _format_totals(item_count: int, label_count: int) -> str:
    return f"{format_count(item_count, 'item')} and {format_count(label_count, 'label')}"


class ImportRefused(Refusal):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = sorted(problems, key=lambda problem: problem.row or 0)[:MAX_PROBLEMS]
        more = ["There may be more."] if len(problems) >= MAX_PROBLEMS else []
        super().__init__("\n".join(["Nothing was imported.", *map(str, self.problems), *more]))
