"""The verdicts in sentences."""

from collections import defaultdict

from analysis import wording
from analysis.estimates import Row
from analysis.findings.base import split_by_item_set
from analysis.stats.verdict import Verdict
from analysis.wording import listed
from studies.plurals import format_count

_PHRASES = {
    Verdict.CAN_REPLACE: "can replace an annotator",
    Verdict.STANDS_IN: "can stand in for this person",
    Verdict.USABLE: "can be used with correction",
    Verdict.NOT_USABLE: "should not be used",
}


def sentence(rows: list[Row]) -> str:
    """For the judges of one task and criterion."""
    judges = defaultdict(list)
    for row in rows:
        judges[row["verdict"]].append(row["judge"])
    if (
        judges.keys() <= {Verdict.HUMANS_DISAGREE, Verdict.NOT_ENOUGH}
        and Verdict.HUMANS_DISAGREE in judges
    ):
        return "People themselves disagree here, so revise the criterion before trusting any judge."
    said = [
        f"{listed(judges[verdict], 4)} {phrase}."
        for verdict, phrase in _PHRASES.items()
        if verdict in judges
    ]
    if open_ := judges.get(Verdict.NOT_ENOUGH):
        who = f" for {listed(open_, 4)}" * bool(said)
        said.append(f"It is too early to tell{who}{_more_labels(rows, len(open_))}.")
    return " ".join(said)


def needs_judge_calls(row: Row) -> bool:
    """Whether asking the judge about already labelled items would settle the row, or double it."""
    return bool(
        row["items_needed"] and row["unjudged"] >= max(min(row["items_needed"], row["n"]), 1)
    )


def _more_labels(rows: list[Row], undecided: int) -> str:
    known = [row for row in rows if row["items_needed"]]
    if not known:
        return ""
    # A trial always needs few items, so the judges with the most items take precedence.
    nearest = min(known, key=lambda row: (-row["n"], row["items_needed"]))
    if needs_judge_calls(nearest):
        judge = nearest["judge"] if undecided > 1 or len(rows) == 1 else "it"
        return f"; run {judge} on the other {format_count(nearest['unjudged'], 'labelled item')}"
    gives = (
        "allow a verdict"
        if nearest["n"] < 50
        else "settle " + (nearest["judge"] if undecided > 1 else "it")
    )
    return f"; about {format_count(nearest['items_needed'], 'more labelled item')} should {gives}"


def _standing(row: Row) -> int:
    order = [
        Verdict.CAN_REPLACE,
        Verdict.STANDS_IN,
        Verdict.USABLE,
        Verdict.HUMANS_DISAGREE,
        Verdict.NOT_ENOUGH,
        Verdict.NOT_USABLE,
    ]
    return order.index(row["verdict"])


def groups(report: Row) -> list[Row]:
    """Each criterion over all tasks, with its tasks beneath. `thin` marks one whose tasks mostly
    have too few labels to tell."""
    cells: dict[str, dict[str | None, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in wording.sort_by_evidence(report["agreement"]):
        if row["criterion"] and row["n"]:
            cells[row["criterion"]][row["task"]].append(row)
    found = []
    for criterion in dict.fromkeys(
        row["criterion"] for row in report["agreement"] if row["criterion"] in cells
    ):
        places: list[Row] = [
            {
                "task": task,
                "sentence": sentence(rows),
                "name": task or wording.describe_pooled_tasks(report["selection"]),
                "rows": rows,
                "item_sets": split_by_item_set(rows),
                "best": min(rows, key=_standing),
            }
            for task, rows in sorted(cells[criterion].items(), key=lambda one: one[0] or "")
        ]
        undecided = [
            all(row["verdict"] == Verdict.NOT_ENOUGH for row in place["rows"])
            for place in places[1:]
        ]
        tasks = places[1:] if len(places) > 2 else []
        found.append(
            {
                "criterion": criterion,
                "overall": places[0],
                "tasks": tasks,
                "thin": 2 * sum(undecided) > len(undecided),
            }
        )
    return found
