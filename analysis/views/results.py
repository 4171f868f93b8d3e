"""The dashboards."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import BadRequest
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse

from analysis import wording
from analysis.estimates import Row
from analysis.findings import SECTIONS
from analysis.findings.leaderboard import UNNAMED
from analysis.presenting import blocks, document, verdicts
from analysis.queries import ReportQuery, check_metadata_filter, conventions_of, selection_of
from analysis.report import CELLS, SUMMARY, build_report
from analysis.stats.conventions import DESCRIPTIONS, Conventions
from studies.access import StudyRequest, study_page
from studies.errors import Refusal
from studies.models import Rater, Study
from studies.queries import page_query
from studies.views.downloads import attachment

_TITLES = {
    "agreement": "How well do the judges agree?",
    "method": "Which way of judging works?",
    "biases": "What sways the judges?",
    "leaderboard": "Which generator is best?",
}


class Dashboard:
    """What every page of results shares: the filters and conventions in its address."""

    def __init__(self, request: StudyRequest, study: Study, kind: type = ReportQuery) -> None:
        self.request, self.study, self.query = request, study, page_query(kind, request)
        check_metadata_filter(study, self.query.get("metadata", ""))
        self.conventions, self.selection = conventions_of(self.query), selection_of(self.query)
        self._changed = {
            name: value
            for name, value in asdict(self.conventions).items()
            if value != getattr(Conventions, name)
        }
        self._kept = {
            name: value for name, value in asdict(self.selection).items() if value
        } | self._changed

    def report(self, *parts: str) -> Row:
        return build_report(self.study, self.conventions, self.selection, parts)

    def link(self, row: Row) -> str:
        """To the labels behind a row."""
        named = {
            "judge": "judge",
            "task": "task",
            "criterion": "criterion",
            "generator": "model",
            "against": "against",
            "annotator": "annotators",
        }
        place = {
            ours: row[key] for key, ours in named.items() if row.get(key) not in (None, UNNAMED)
        }
        if "probe" in row:
            return f"{reverse('items', args=[self.study.slug])}?probes=true"
        if "judge" in place:
            return f"{reverse('cell', args=[self.study.slug])}?{urlencode(self._kept | place)}"
        of_items = {
            key: value
            for key, value in (self._kept | place).items()
            if key in ("task", "model", "metadata")
        }
        query = urlencode(of_items | {"state": "people"})
        return f"{reverse('items', args=[self.study.slug])}?{query}"

    def blocks(self, section: str, report: Row) -> list[Row]:
        shown = [blocks.block(finding, report, self.link) for finding in SECTIONS[section]]
        return sorted(shown, key=lambda block: "answer" not in block)

    def render(self, template: str, **context: Any) -> HttpResponse:
        context |= _build_filter_context(self.study, self.query) | {
            "kept": urlencode(self._kept),
            "filtered": [value for value in asdict(self.selection).values() if value],
            "changed_conventions": self._changed,
        }
        return render(self.request, f"analysis/{template}.html", context)


def _build_filter_context(study: Study, query: Mapping[str, Any]) -> Row:
    """Return what the form of filters and conventions needs."""
    people = study.raters.filter(kind=Rater.Kind.HUMAN, excluded=False).exclude(name="")
    return {
        "study": study,
        "query": query,
        "people": people[:500],
        "conventions": [
            (name, lead, options, query.get(name) or getattr(Conventions, name))
            for name, (lead, options) in DESCRIPTIONS.items()
        ],
    }


def _render_filter_error(request: StudyRequest, study: Study, message: str) -> HttpResponse:
    """Show the form again with no figures, which could be taken for the filtered ones."""
    query = {name: value for name, value in request.GET.items() if "\0" not in value}
    context = _build_filter_context(study, query) | {"filter_error": message}
    return render(request, "analysis/filter_error.html", context)


def results_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @study_page()
    @wraps(view)
    def show_page(request: StudyRequest, study: Study, **names: Any) -> HttpResponseBase:
        try:
            return view(request, study, **names)
        except (Refusal, BadRequest, Http404) as error:
            return _render_filter_error(request, study, str(error))

    return show_page


def results_file(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Like `results_page`, with status 400 on an error, so that no script saves it as the file."""

    @study_page()
    @wraps(view)
    def send_file(request: StudyRequest, study: Study, **names: Any) -> HttpResponseBase:
        try:
            return view(request, study, **names)
        except (Refusal, BadRequest) as error:
            response = _render_filter_error(request, study, str(error))
            response.status_code = 400
            return response

    return send_file


@results_page
def verdicts_page(request: StudyRequest, study: Study) -> HttpResponse:
    dashboard = Dashboard(request, study)
    report = dashboard.report(SUMMARY, *CELLS)
    linked = report | {
        "agreement": [row | {"link": dashboard.link(row)} for row in report["agreement"]]
    }
    return dashboard.render(
        "verdicts", headline=wording.headline(report), groups=verdicts.groups(linked)
    )


@results_page
def section_page(request: StudyRequest, study: Study, section: str) -> HttpResponse:
    dashboard = Dashboard(request, study)
    keys = [finding.key for finding in SECTIONS[section]]
    if section == "agreement":
        report = dashboard.report(SUMMARY, *CELLS, *keys)
        first, *rest = dashboard.blocks(section, report)
        maps = {
            "heatmaps": blocks.heatmaps(report, dashboard.link),
            "humans": report["humans"] and blocks.heatmap(report["humans"], report["selection"]),
        }
        return dashboard.render(
            "agreement", title=_TITLES[section], first=first, blocks=rest, **maps
        )
    if section == "leaderboard" and not dashboard.selection.criterion:
        # One criterion at a time: a ranking on all of them together would mean nothing.
        criteria = [one.name for one in study.criteria.all() if one.labels.exists()]
        if len(criteria) > 1:
            main = next((name for name in criteria if "overall" in name.casefold()), criteria[0])
            dashboard.selection = replace(dashboard.selection, criterion=main)
    return dashboard.render(
        "section",
        title=_TITLES[section],
        blocks=dashboard.blocks(section, dashboard.report(*keys)),
        by_criterion=section == "leaderboard",
        ranked_on=dashboard.selection.criterion,
    )


@results_file
def table_file(request: StudyRequest, study: Study, key: str, format: str) -> HttpResponseBase:
    if key not in document.TABLES or format not in document.FORMATS:
        raise Http404
    return attachment(document.download(Dashboard(request, study).report(key), key, format))


@results_file
def report_file(request: StudyRequest, study: Study) -> HttpResponseBase:
    return attachment(document.html_report(study, Dashboard(request, study).report()))
