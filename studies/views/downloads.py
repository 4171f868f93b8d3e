"""Taking data away through the browser."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header, urlencode

from studies.access import StudyRequest, study_page
from studies.accounts import absolute
from studies.errors import Refusal
from studies.exporting.filters import STATES
from studies.exporting.run import Export, PreparedExport, prepare_export
from studies.models import Role, Study
from studies.queries import ExportQuery, filters_of
from studies.schemas import checked

_SELECT_OPTIONS = {
    "what": {
        "labels": "Labels",
        "pairs": "Pairs, with their texts",
        "consensus": "Consensus labels",
        "preferences": "Preference data, for TRL",
        "battles": "Battles, for FastChat",
    },
    "format": {
        "": "Automatic",
        "csv": "CSV",
        "jsonl": "JSON Lines",
        "json": "JSON array",
        "parquet": "Parquet",
        "xlsx": "Excel (xlsx)",
    },
    "rater_kind": {"": "All", "human": "People", "judge": "Judges", "gold": "Gold"},
    "state": {"": "All", **STATES},
}


def attachment(file: Export) -> StreamingHttpResponse:
    disposition = content_disposition_header(True, file.filename) or ""
    headers = {"Content-Disposition": disposition} | (
        {"Jurybox-Note": file.note} if file.note else {}
    )
    return StreamingHttpResponse(file.chunks, file.media_type, headers=headers)


def prepare_requested_export(
    study: Study, query: dict[str, Any], role: Role, read_only: bool = False
) -> PreparedExport:
    with_secrets = role >= Role.EDITOR and not read_only
    filters = filters_of(query, role)
    return prepare_export(study, query["what"], query.get("format", ""), filters, with_secrets)


@study_page()
def export_page(request: StudyRequest, study: Study) -> HttpResponseBase:
    """With `what` in its query, this answers with the file. The form adds `prepare`, and gets the
    page instead, which says what the export leaves out and then starts the download."""
    if "what" not in request.GET:
        return _render_form(request, study)
    parameters = {name: value for name, value in request.GET.dict().items() if value}
    from_form = parameters.pop("prepare", None)
    if from_form and parameters.get("what") == "battles":
        parameters.setdefault("format", "json")  # FastChat's Elo script reads only a JSON array
    try:
        prepared = prepare_requested_export(study, _validate_query(parameters), request.role)
        if from_form:
            url = f"{request.path}?{urlencode({'what': 'labels'} | parameters)}"
            download = {"url": url, "filename": prepared.filename, "note": prepared.build_note()}
            response = _render_form(request, study, download=download)
            response["Refresh"] = f"0; url={url}"
            return response
        file = prepared.start(with_note=False)
    except Refusal as refusal:
        return _render_form(request, study, status=400, refusal=refusal)
    return attachment(file)


def _validate_query(parameters: dict[str, Any]) -> dict[str, Any]:
    """Refuse a mistyped parameter name too: ignoring that filter would export the wrong rows."""
    schema = ExportQuery()
    if unknown := parameters.keys() - schema.fields.keys():
        raise Refusal(
            f"Unknown parameter {min(unknown)!r}. The parameters are {', '.join(schema.fields)}."
        )
    return checked(schema, parameters)


def _render_form(
    request: StudyRequest, study: Study, status: int = 200, **context: Any
) -> HttpResponse:
    context |= {
        "study": study,
        "api": absolute(f"/api/v1/studies/{study.slug}/"),
        "options": _SELECT_OPTIONS,
        "raters": study.raters.exclude(name="").order_by("-kind", "name").values("name"),
        "values": request.GET,
    }
    return render(request, "studies/export.html", context, status=status)
