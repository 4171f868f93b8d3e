from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from studies.api import data as data_api
from studies.api import imports as imports_api
from studies.api import people as people_api
from studies.api import studies as studies_api
from studies.views import accounts, downloads, items, people, questions, studies, teams, uploads

# Swagger UI writes its own styles into the page.
_with_styles = csp_override({**settings.SECURE_CSP, "style-src": [CSP.SELF, CSP.UNSAFE_INLINE]})
_reference = _with_styles(SpectacularSwaggerSplitView.as_view(url_name="schema"))

_study = [
    path("data/", items.items, name="items"),
    path("data/<int:pk>/", items.item, name="item"),
    path("data/import/", uploads.add_data, name="add-data"),
    path("data/import/<int:pk>/", uploads.upload, name="upload"),
    path("data/export/", downloads.export_page, name="export"),
    path("settings/", studies.settings, name="settings"),
    path("settings/criteria/", questions.criteria, name="criteria"),
    path("settings/criteria/new/", questions.criterion, name="criterion"),
    path("settings/criteria/<int:pk>/", questions.criterion, name="criterion"),
    path("settings/tasks/", questions.tasks, name="tasks"),
    path("settings/tasks/models/new/", questions.model, name="model"),
    path("settings/tasks/models/<int:pk>/", questions.model, name="model"),
    path("settings/team/", teams.team, name="team"),
    path("settings/audit/", teams.audit_log, name="audit"),
]

urlpatterns = [
    path("", studies.studies, name="studies"),
    path("new/", studies.new_study, name="new-study"),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-in/<slug:code>/", accounts.sign_in_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("join/<slug:code>/", teams.join_team, name="join-team"),
    path("account/", accounts.account, name="account"),
    path("people/", people.people, name="people"),
    path("studies/<slug:slug>/", include(_study)),
    *(
        one
        for api in (studies_api, imports_api, data_api, people_api)
        for one in api.route.patterns()
    ),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/", _reference, name="api"),
]
