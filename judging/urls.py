from django.urls import include, path

from judging import api
from judging.views import connections, editing, judge, running

_study = [
    path("", running.judges, name="judges"),
    path("<int:pk>/", judge.judge_page, name="judge"),
    path("new/", editing.new_judge, name="new-judge"),
    path("writers/new/", editing.new_judge, {"writer": True}, name="new-writer"),
    path("rules/new/", editing.new_rule, name="new-rule"),
    path("runs/new/", running.new_run, name="new-run"),
]

urlpatterns = [
    path("studies/<slug:slug>/judges/", include(_study)),
    path("connections/", connections.connections_page, name="connections"),
    *api.route.patterns(),
]
