"""Plans and results in words, for pages and the terminal alike."""

from analysis.estimates import Row
from analysis.wording import figure, percent, with_interval
from improving.changes import BETTER, NO_EVIDENCE
from improving.models import Tuning
from improving.tuning import TuningPlan
from studies.plurals import format_count


def change(row: Row) -> str:
    return (
        f"kappa went from {figure(row['before']['value'])} to {figure(row['after']['value'])}, a "
        f"change of {with_interval(row['difference'])}, on {format_count(row['n'], 'item')} from "
        f"{format_count(row['prompts'], 'prompt')}"
    )


def plan(planned: TuningPlan) -> str:
    sizes = ", ".join(f"{one.items:,} for {one.name}" for one in planned.splits)
    cost = "" if planned.cost is None else f", about ${planned.cost:,.2f}"
    calls = format_count(planned.calls, "call")
    said = [f"Of the labelled items, {sizes}. It takes up to {calls}{cost}."]
    if planned.least_gain is not None:
        said.append(f"A gain in kappa below about {planned.least_gain:.2f} is unlikely to show.")
    if uses := planned.earlier_test_uses:
        said.append(f"This would be use {uses + 1} of the test split, so a gain must be clearer.")
    return " ".join(said)


def outcome(tuning: Tuning) -> str:
    result, winner, start = tuning.result, tuning.winner_title, tuning.title()
    if not result:
        return tuning.message or f"{tuning.get_stage_display()}."
    verdict = (
        f"There is no evidence that {winner} differs from {start}"
        if result["outcome"] == NO_EVIDENCE
        else f"{winner} is {result['outcome']} than {start}"
    )
    said = [f"{verdict}: on the test split, {change(result)}."]
    if tuning.test_use > 1:
        said.append(
            f"This was use {tuning.test_use} of the test split, so it needed p below "
            f"0.05/{tuning.test_use}."
        )
    if result["outcome"] == BETTER:
        said.append(f"The name {tuning.judge} now stands for it.")
    return " ".join(said)


def drift(row: Row) -> str:
    verdict = {
        True: "It has drifted",
        False: "There is no evidence of drift",
        None: "There is too little data to tell whether it has drifted",
    }[row["drifted"]]
    said = (
        f"{verdict}: {percent(row['changed']['value'])} of "
        f"{format_count(row['n'], 'verdict')} changed, where asking twice now changes "
        f"{percent(row['noise']['value'])}."
    )
    return said + (f" Against people, {change(row['agreement'])}." if row["agreement"] else "")
