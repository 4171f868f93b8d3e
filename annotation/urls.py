from django.urls import include, path

from annotation import api
from annotation.views import payments, preview, running, setup, work

_study = [
    path("annotators/", running.annotators, name="annotators"),
    path("annotators/me/", running.label_myself, name="label-myself"),
    path("annotators/setup/", setup.setup, name="annotation-setup"),
    path("annotators/preview/", preview.preview, name="preview"),
    path("annotators/payments/", payments.payments_page, name="payments"),
    path("data/<int:pk>/known-answer/", setup.known_answer, name="known-answer"),
]

urlpatterns = [
    path("annotate/<slug:code>/", work.annotate, name="annotate"),
    path("annotate/<slug:code>/<int:annotator_id>/", work.annotate, name="annotate"),
    path("studies/<slug:slug>/", include(_study)),
    *api.route.patterns(),
]
