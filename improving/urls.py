from django.urls import include, path

from improving import api
from improving.views import history, rulings, samples, tuning

_study = [
    path("improve/", samples.sample, name="improve"),
    path("improve/tunings/", tuning.tunings, name="tunings"),
    path("improve/tunings/<int:pk>/", tuning.tuning_page, name="tuning"),
    path("improve/adjudicate/", rulings.adjudicate, name="adjudicate"),
    path("judges/<int:pk>/history/", history.history, name="judge-history"),
    path("judges/<int:pk>/card.json", history.card_file, name="judge-card"),
    path("judges/cards/new/", history.import_card, name="import-card"),
]

urlpatterns = [path("studies/<slug:slug>/", include(_study)), *api.route.patterns()]
