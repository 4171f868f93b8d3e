import threading

import pytest
from django.db import transaction

from studies.labels import NewLabel, record_labels, settled_id
from studies.models import ApiToken
from tests.support.factories import (
    exported,
    exported_bytes,
    label,
    load,
    make_study,
    noisy_labels,
    pairs,
)

LABELS = "/api/v1/studies/study/labels/"


@pytest.fixture
def study(db):
    return make_study(pairs(6, tasks=2), noisy_labels(pairs(6), criteria=("style", "facts")))


def test_paging_yields_each_label_once_while_more_arrive(api, study):
    seen, url = [], f"{LABELS}?limit=7"
    while url:
        page = api.get(url).json()
        seen += page["results"]
        if url := page["next"]:
            load(study, {"more.csv": [label("p0", f"late{len(seen)}", "a")]})
    assert len(seen) > 60
    assert seen == exported(study)


@pytest.mark.postgres
def test_paging_waits_for_a_label_that_is_committed_out_of_order(transactional_db, at_once):
    study = make_study(pairs(1), [label("p0", "ann", "a")])
    first = study.labels.get()
    begun, overtaken, asked = threading.Event(), threading.Event(), threading.Event()

    def add(repeat):
        record_labels(
            study.pk, [NewLabel(first.item_id, first.criterion_id, first.rater_id, 0, 0, repeat)]
        )

    def slow():
        with transaction.atomic():
            add(1)
            begun.set()
            overtaken.wait()
            asked.wait(0.5)

    def reader():
        begun.wait()
        add(2)
        overtaken.set()
        visible = study.labels.filter(id__lte=settled_id(study.pk)).count()
        asked.set()
        return visible

    assert at_once(lambda function: function(), [slow, reader])[1] == 3


@pytest.mark.parametrize(
    ("name", "value", "count"),
    [
        ("task", "task1", 30),
        ("criterion", "style", 30),
        ("rater", "bot", 24),
        ("rater_kind", "human", 36),
        ("pair", "p2", 10),
    ],
)
def test_filters(api, study, name, value, count):
    rows = api.get(LABELS, {name: value}).json()["results"]
    assert [row[name] for row in rows] == [value] * count


@pytest.mark.parametrize(
    "query", ["task=nope", "critrion=style", "limit=0", "cursor=x", "task=%00"]
)
def test_a_mistaken_query_is_refused_and_not_ignored(api, study, query):
    response = api.get(f"{LABELS}?{query}")
    assert response.status_code == 400
    assert query.partition("=")[0] in response.json()["detail"]


def test_a_download_is_the_commands_export(api, study):
    response = api.get("/api/v1/studies/study/export/?what=pairs", headers={"Accept": "text/csv"})
    assert response.getvalue() == exported_bytes(study, "pairs", "csv")


def test_labels_need_a_live_token(api, client, study):
    assert client.get(LABELS).status_code == 401
    ApiToken.objects.all().delete()
    assert api.get(LABELS).status_code == 401
