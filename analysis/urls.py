from django.urls import include, path

from analysis import api
from analysis.views import annotators, cell, home, results

_study = [
    path("", home.home, name="study"),
    path("annotators/people/", annotators.quality, name="quality"),
    path("annotators/people/<int:pk>/", annotators.annotator, name="annotator"),
    path("results/", results.verdicts_page, name="verdicts"),
    *(
        path(f"results/{name}/", results.section_page, {"section": name}, name=name)
        for name in ("agreement", "method", "biases", "leaderboard")
    ),
    path("results/agreement/cell/", cell.cell, name="cell"),
    path("results/disagreements/", cell.disagreements, name="disagreements"),
    path("results/report.html", results.report_file, name="report-file"),
    path("results/tables/<slug:key>.<slug:format>", results.table_file, name="table-file"),
]

urlpatterns = [path("studies/<slug:slug>/", include(_study)), *api.route.patterns()]
