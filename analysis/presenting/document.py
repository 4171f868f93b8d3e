"""The whole report as one HTML file, and any one table as a download."""

from collections.abc import Iterator
from pathlib import Path

from django.contrib.staticfiles import finders
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from analysis import wording
from analysis.estimates import Row
from analysis.findings import FINDINGS, SECTIONS
from analysis.findings.base import CRITERION, ITEM_SET, JUDGE, Column, N
from analysis.findings.judges import apply_shared_figures
from analysis.presenting import blocks, charts, tables, verdicts
from annotation.desk import Desk
from annotation.models import Invitation
from studies.errors import Refusal
from studies.exporting.run import Export
from studies.models import Rater, Study
from studies.plurals import format_count

_TASK = Column("task", "Task")
_CELL_TABLES = {
    "agreement": (
        "Agreement by task and criterion",
        (
            *(JUDGE, _TASK, CRITERION, N, Column("invalid", "Invalid", "count")),
            Column("cohen_kappa", "Kappa", "figure"),
            Column("ceiling_n", "Ceiling items", "count", redundant_with="n"),
            Column("kappa_on_ceiling_items", "Kappa on ceiling items", "figure", "cohen_kappa"),
            Column("ceiling", "Ceiling", "figure"),
            Column("baseline_n", "Baseline items", "count", redundant_with="n"),
            Column("kappa_on_baseline_items", "Kappa on baseline items", "figure", "cohen_kappa"),
            Column("baseline_kappa", "Baseline", "figure"),
            Column("scott_pi", "Pi", "figure"),
            Column("alpha", "Alpha", "figure"),
            *(Column("percent", "Plain agreement", "share"), Column("verdict", "Verdict")),
            Column("item_set", "Item set", "count"),
        ),
    ),
    "humans": (
        "People with each other",
        (
            _TASK,
            CRITERION,
            N,
            Column("alpha_nominal", "Nominal alpha", "figure"),
            Column("alpha_ordinal", "Ordinal alpha", "figure"),
            Column("percent", "Raw agreement", "share"),
            Column("counts", "Votes"),
        ),
    ),
}
TABLES = _CELL_TABLES | {
    key: (finding.title, (*finding.columns, ITEM_SET) if finding.has_item_sets else finding.columns)
    for key, finding in FINDINGS.items()
}
FORMATS = {"csv": "text/csv; charset=utf-8", "tex": "application/x-tex", "svg": "image/svg+xml"}


def _get_rows(report: Row, key: str) -> list[Row]:
    """Return a table's rows as they are shown."""
    if key == "humans":
        return [row | {"counts": wording.describe_counts(row["counts"])} for row in report[key]]
    return apply_shared_figures(report[key])


def _get_text_table(report: Row, key: str) -> tuple[list[Column], list[Row]]:
    """Return the columns and rows for a reader: without pooled rows that repeat another row."""
    columns, rows = list(TABLES[key][1]), _get_rows(report, key)
    if key == "agreement" and all(row["item_set"] == 1 for row in rows):
        columns = [column for column in columns if column.key != "item_set"]
    return columns, wording.distinct(rows) if key in _CELL_TABLES else rows


def download(report: Row, key: str, format: str) -> Export:
    (title, columns), rows = TABLES[key], _get_rows(report, key)
    filters = wording.describe_selection(report["selection"])
    if key in FINDINGS and not FINDINGS[key].is_filtered:
        filters = ""
    if format == "csv":
        if filters:
            columns = (*columns, Column("filters", "Filters"))
            rows = [row | {"filters": filters} for row in rows]
        chunks = tables.as_csv(columns, rows)
    elif format == "tex":
        caption = f"{title}, limited to {filters}" if filters else title
        chunks = iter([tables.as_latex(caption, *_get_text_table(report, key)).encode()])
    elif drawn := key in FINDINGS and charts.chart(FINDINGS[key], rows, filters):
        chunks = iter([drawn.encode()])
    else:
        raise Refusal("This table has no chart, or nothing to draw yet.")
    return Export(f"{report['study']}-{key}.{format}", FORMATS[format], chunks)


def plain_text(report: Row) -> Iterator[str]:
    if "summary" in report:
        yield wording.headline(report)
    if filters := wording.describe_selection(report["selection"]):
        yield wording.describe_filters(filters)
    yield wording.conventions(report["conventions"])
    if report["simulated"]:
        yield "Rows marked * rest on simulated raters."
    for key, (title, _) in TABLES.items():
        if report.get(key):
            columns, rows = _get_text_table(report, key)
            lines = tables.as_text(columns, rows)
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            yield f"\n{title}"
            yield from [FINDINGS[key].answer(rows)] if key in FINDINGS else []
            yield from (
                "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
            )
        elif key in report and key in FINDINGS and "agreement" not in report:
            yield f"\n{title}\nNothing yet. {FINDINGS[key].empty}"


def methods(study: Study, report: Row) -> str:
    """A paragraph for a paper, from what was really done."""
    people = [row for row in report["humans"] if row["task"] is None and row["criterion"]]
    said = []
    for row in people:
        kind = "simulated " if row["simulated"] else ""
        who = (
            f"{kind}anonymous annotators"
            if row["annotators"] is None
            else format_count(row["annotators"], f"{kind}annotator")
        )
        question = study.criteria.get(name=row["criterion"]).question
        said.append(f"“{question}” received {format_count(row['votes'], 'vote')} from {who}.")
    invitation = Invitation.objects.filter(study=study).first()
    if invitation and invitation.annotators.filter(answered__gt=0).exists():
        checks, attention, repeats = Desk(invitation).extras.values()
        people_per_item = format_count(invitation.per_item, "person", "people")
        said.append(
            f"Labels collected in Jurybox came from up to {people_per_item} an item (entry: "
            f"{invitation.get_entry_display()}), who saw items in random order, on balanced "
            "sides and without model names."
        )
        if checks + attention + repeats:
            said.append(
                f"Each quota held {format_count(checks, 'check item')}, "
                f"{format_count(attention, 'attention check')} and "
                f"{format_count(repeats, 'blind repeat')}, none of which counted."
            )
    if excluded := study.raters.filter(kind=Rater.Kind.HUMAN, excluded=True).count():
        said.append(f"{format_count(excluded, 'annotator was', 'annotators were')} excluded.")
    reported = dict.fromkeys(row["judge"] for row in report["agreement"])
    for judge in study.judges.exclude(connection=None):
        if judge.title in reported:
            del reported[judge.title]
            temperature = (
                "the provider's default temperature"
                if judge.temperature is None
                else f"temperature {judge.temperature:g}"
            )
            said.append(
                f"The judge {judge.title} was {judge.model} at {temperature} "
                f"({judge.get_mode_display().lower()})."
            )
    if reported:
        said.append(f"Further judge{pluralize(len(reported))}: {', '.join(reported)}.")
    if filters := wording.describe_selection(report["selection"]):
        said.append(f"The analysis is limited to {filters}.")
    return " ".join(
        [
            *said,
            "Agreement is Cohen's kappa.",
            wording.conventions(report["conventions"]),
            "The human ceiling is the kappa of one held-out vote with the others, and is compared "
            "with a judge's kappa on the same items. Intervals "
            "are 95%, from a jackknife that deletes one prompt at a time, or for rankings "
            "from 2,000 resamples of the prompts. Findings are corrected by Holm's method "
            "within each table; verdicts are not corrected across cells.",
        ]
    )


def html_report(study: Study, report: Row) -> Export:
    def nowhere(row: Row) -> str:
        return ""

    styles = "\n".join(
        Path(str(finders.find(name))).read_text("utf-8")
        for name in ("base.css", "workspace.css", "results.css")
    )
    context = {
        "study": study,
        "report": report,
        "styles": mark_safe(styles),
        "headline": wording.headline(report),
        "caption": wording.describe_filters(wording.describe_selection(report["selection"])),
        "groups": verdicts.groups(report),
        "heatmaps": blocks.heatmaps(report, nowhere),
        "humans": blocks.heatmap(report["humans"], report["selection"]),
        "sections": {
            name: [
                blocks.block(finding, report, nowhere, None)
                for finding in findings
                if report[finding.key]
            ]
            for name, findings in SECTIONS.items()
        },
        "methods": methods(study, report),
        "printed": True,
    }
    return Export(
        f"{study.slug}-report.html",
        "text/html; charset=utf-8",
        iter([render_to_string("analysis/document.html", context).encode()]),
    )
