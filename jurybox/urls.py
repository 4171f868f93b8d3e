from django.urls import include, path

from jurybox.health import healthz, readyz

urlpatterns = [
    path("", include("annotation.urls")),
    path("", include("studies.urls")),
    path("", include("judging.urls")),
    path("", include("analysis.urls")),
    path("", include("improving.urls")),
    path("healthz", healthz),
    path("readyz", readyz),
]

handler400 = "studies.views.errors.bad_request"
handler403 = "studies.views.errors.forbidden"
handler404 = "studies.views.errors.not_found"
handler500 = "studies.views.errors.server_error"
