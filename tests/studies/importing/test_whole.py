"""An import that is cut into slices, or cut short, at every place where it can be."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest
from django.apps import apps
from django.conf import settings
from django.db import connection, connections

from annotation import seat_plan
from annotation.desk import Desk
from annotation.invitations import invitation_of, invite
from annotation.joining import join, personal_links
from annotation.models import Seat
from judging.connections import connect
from judging.judges import JudgeSpec, add_judge
from judging.models import Connection, Run
from judging.planning import Scope
from judging.runs import start_runs
from jurybox.background import KINDS, unattended
from jurybox.sqlite.base import DatabaseWrapper
from studies import archive, slices
from studies.access import operator_study
from studies.errors import Refusal
from studies.importing import items, labels, whole
from studies.lifecycle import delete_study
from studies.models import PendingImport
from tests.support.annotators import answer_one
from tests.support.factories import exported, exported_bytes, label, load, make_study, pairs

pytestmark = pytest.mark.django_db(transaction=True)
on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite needs slices")

SETUP = """
name = "Renamed"
[[criteria]]
name = "overall"
question = "Which is kinder?"
[[criteria]]
name = "clarity"
question = "Which is clearer?"
[annotation]
per_item = 2
"""
OLD, NEW = pairs(20), pairs(130, tasks=3)[20:]
SINGLES = [{"item": f"s{n}", "prompt": f"Q{n}", "response": f"R{n}"} for n in range(60)]
IMPORTS = {
    "set-up, pairs and labels": (
        {
            "study.toml": SETUP,
            "pairs.jsonl": [*NEW[1:], NEW[0] | {"item_purpose": "check"}],
            "labels.csv": [
                label(row["pair"], who, "b", kind, criterion=criterion, comment="Why.")
                for row in OLD[:5] + NEW[:30]
                for who, kind, criterion in (("x", "human", "clarity"), ("key", "gold", "overall"))
            ],
        },
        {"random_sample": True},
    ),
    "more votes": (
        {"labels.csv": [label(row["pair"], "first", "a") for row in OLD] * 6},
        {"more_votes": True},
    ),
    "grades met out of order": (
        {
            "items.jsonl": SINGLES,
            "grades.csv": [
                label(row["item"], "x", ["fail", "pass"][n % 2], criterion="ok")
                for n, row in enumerate(SINGLES)
            ],
        },
        {},
    ),
    "new metadata, and votes in both orders": (
        {
            "known.jsonl": [
                *(row | {"source": "book"} for row in OLD),
                *NEW[1:50],
                NEW[0] | {"item_purpose": "check"},
            ],
            "votes.csv": [
                {
                    "prompt": f"Q{n}",
                    "a": a,
                    "b": b,
                    "rater": a,
                    "choice": "a",
                    "town": a,
                    "id": a + str(n),
                }
                for a, b in (("north", "south"), ("south", "north"))
                for n in range(30)
            ],
        },
        {},
    ),
    "responses to pair": (
        {
            "responses.jsonl": [
                {"prompt": f"Q{n // 3}", "response": f"R{n}", "model": f"m{n % 3}"}
                for n in range(120)
            ]
        },
        {"pairing": "all"},
    ),
}


class Death(BaseException):
    pass


@pytest.fixture
def between_slices(monkeypatch):
    """Someone is always waiting to write. This does what they do, on a connection of their own."""
    monkeypatch.setattr(slices, "SLICE_SECONDS", 0)
    monkeypatch.setattr(slices, "meanwhile", lambda work: work())  # its cuts depend on timing
    monkeypatch.setattr(items, "_BATCH_ROWS", 40)
    monkeypatch.setattr(labels, "BATCH", 40)
    monkeypatch.setattr(archive, "_BATCH", 40)
    monkeypatch.setattr(seat_plan, "_ITEMS_AT_ONCE", 30)
    # Stretches grow while they are quick, and against a slice of no time none is.
    monkeypatch.setattr(slices, "_FIRST_STRETCH", 500)
    importer, begin = connections["default"], DatabaseWrapper._start_transaction_under_autocommit

    @contextmanager
    def doing(act):
        def start(database):
            if database is importer and database.in_atomic_block:
                act()
            begin(database)

        with monkeypatch.context() as patch:
            patch.setattr(DatabaseWrapper, "is_awaited", lambda database: True)
            patch.setattr(DatabaseWrapper, "_start_transaction_under_autocommit", start)
            yield

    return doing


def running_study(slug="study"):
    study = make_study(OLD, [label(row["pair"], "first", "a") for row in OLD], slug)
    invite(study, 3, quota=0, consent="")
    return study


def everything():
    return {
        model.__name__: list(model.objects.order_by("pk").values_list())
        for model in apps.get_models(include_auto_created=True)
    }


def contents(study):
    study.refresh_from_db()
    seats = Counter(study.seats.values_list("item__key", flat=True))
    setup = exported_bytes(study, "setup", "").decode().partition("\n")[2]
    return exported(study, "pairs"), exported(study, everything=True), setup, seats


def die(monkeypatch, between_slices, at, study, files, **options):
    """Whether the import got as far as that cut. A dead process tidies nothing up."""
    cuts = count()

    def act():
        if PendingImport.objects.filter(stored=False).exists() and next(cuts) == at:
            patch.setattr(whole, "_undo_all", lambda: None)
            raise Death

    with monkeypatch.context() as patch, between_slices(act):
        try:
            load(study, files, **options)
        except Death:
            return True
    return False


@on_sqlite
@pytest.mark.parametrize("kind", IMPORTS)
def test_killed_at_any_cut_it_leaves_nothing_and_uncut_it_ends_the_same(
    kind, monkeypatch, between_slices
):
    (files, options), study, alone = IMPORTS[kind], running_study(), running_study("alone")
    load(alone, files, **options)
    before, left_behind = everything(), set()
    for at in count():
        if not die(monkeypatch, between_slices, at, study, files, **options):
            break
        now = everything()
        left_behind |= {name for name in now if now[name] != before[name]}
        study = operator_study("study")
        assert everything() == before
    assert left_behind & {"Item", "Label"}
    assert contents(study) == contents(alone)


@on_sqlite
def test_an_archive_killed_at_any_cut_leaves_nothing_and_starts_no_run(
    monkeypatch, between_slices, provider
):
    study = running_study()
    answer_one(join(invitation_of(study)))
    start_runs(study, [add_judge(study, "j", JudgeSpec(connect("x", "openai", provider.url), "m"))])
    files, whole_study = {"study.zip": exported_bytes(study, "archive", "")}, contents(study)
    delete_study(study)
    Connection.objects.all().delete()
    study = make_study()
    before, runs = everything(), set()
    for at in count():
        if not die(monkeypatch, between_slices, at, study, files):
            break
        runs |= set(Run.objects.values_list("state", flat=True))
        for kind, pk in unattended():
            KINDS[kind].work(pk, 0)
        assert everything() == before
    assert runs == {"paused"} and contents(study) == whole_study


@on_sqlite
@pytest.mark.parametrize("ending", ["a bad last row", "a dry run", "success"])
def test_annotators_see_none_of_it_until_its_end_and_lose_no_answer(
    ending, between_slices, at_once
):
    files, options = IMPORTS["set-up, pairs and labels"]
    if ending == "a bad last row":
        files = files | {"labels.csv": [*files["labels.csv"], label("unknown", "x", "a")]}
    study, people, asked = running_study(), [], set()

    def annotate(_):
        if PendingImport.objects.filter(stored=False).exists() and len(people) < 40:
            desk = Desk(invitation_of(study))
            asked.add((desk.study.name, *(one.name for one in desk.criteria), *desk.known))
            people.append(join(desk.invitation))
            answer_one(people[-1])

    with between_slices(lambda: at_once(annotate, [0])):
        try:
            load(study, files, **options, dry_run=ending == "a dry run")
        except Refusal as refusal:
            assert ending == "a bad last row" and "unknown" in str(refusal)
    assert asked == {("study", "overall")} and len(people) > 3
    theirs = study.labels.filter(rater__in=[one.pk for one in people])
    assert Counter(theirs.values_list("criterion__name", flat=True)) == {"overall": len(people)}
    added = ending == "success"
    # The file's 70, and the check item's known answer copied to the reworded criterion.
    assert study.labels.count() == len(OLD) + len(people) + (71 if added else 0)
    assert study.items.count() == len(OLD) + len(NEW) * added
    assert not PendingImport.objects.exists()


@on_sqlite
def test_a_backup_made_between_slices_restores_without_the_import(
    between_slices, at_once, site, monkeypatch
):
    (files, options), study = IMPORTS["grades met out of order"], running_study()
    before, path = exported_bytes(study, "setup", "").decode().strip(), site.folder / "backup"

    def save(_):
        if study.labels.count() > len(OLD) and not path.exists():
            with monkeypatch.context() as patch:
                patch.setitem(
                    site.env, "DATABASE_URL", f"sqlite:///{connection.settings_dict['NAME']}"
                )
                patch.setitem(site.env, "JURYBOX_HOME", str(settings.JURYBOX_HOME))
                site.run("backup", path)

    with between_slices(lambda: at_once(save, [0])):
        load(study, files, **options)
    site.run("restore", path)
    assert site.run("export", "study", "--what", "setup") == before
    assert len(site.labels("study")) == len(site.labels("study", "--what", "pairs")) == len(OLD)


@on_sqlite
def test_its_own_last_slice_sees_its_rows(between_slices):
    study = running_study()
    files = {
        "study.toml": "[annotation]\nqualifying = 2",
        "checks.jsonl": [row | {"item_purpose": "check"} for row in NEW],
        "gold.csv": [label(row["pair"], "key", "a", "gold") for row in NEW],
    }
    with between_slices(lambda: None):
        load(study, files)
    assert invitation_of(study).qualifying == 2


def test_a_run_that_can_no_longer_follow_says_so_and_holds_nothing_up():
    study = running_study()
    lost, kept = (add_judge(study, name, JudgeSpec(rule="longer")) for name in ("lost", "kept"))
    start_runs(study, [lost], scope=Scope(task="task0"), follow=True)
    start_runs(study, [kept], follow=True)
    study.tasks.update(name="renamed")
    load(study, {"pairs.jsonl": NEW})
    assert "no task called 'task0'" in lost.runs.get().message and lost.runs.get().state == "done"
    assert kept.rater.labels.count() == 130 and not list(unattended())


def test_labels_cannot_be_added_in_the_name_of_someone_who_labels_here():
    study = running_study()
    (person,) = personal_links(invitation_of(study), ["colleague"])
    answer_one(person)
    add_judge(study, "bot", JudgeSpec(rule="longer"))
    assert load(study, {"again.csv": exported_bytes(study, "labels", "csv")}).labels == 0
    for name, kind in (("colleague", "human"), ("bot", "judge")):
        with pytest.raises(Refusal, match=f"'{name}' labels in this study"):
            load(study, {"more.csv": [label(row["pair"], name, "a", kind) for row in OLD]})


@pytest.mark.parametrize("batches", [0, 1, 3])
def test_a_worker_deals_the_seats_that_a_dead_import_left_undealt(batches, monkeypatch):
    study, dealt, seat = running_study(), count(), seat_plan._seat
    answer_one(join(invitation_of(study)))
    monkeypatch.setattr(seat_plan, "_ITEMS_AT_ONCE", 30)

    def dying(*arguments):
        if next(dealt) == batches:
            raise Death
        seat(*arguments)

    monkeypatch.setattr(seat_plan, "_seat", dying)
    with pytest.raises(Death):
        load(study, {"pairs.jsonl": NEW})

    def seats():
        return Counter(Seat.objects.values_list("item", flat=True))

    assert operator_study("study").items.count() == 130
    assert set(seats().values()) == {3} and len(OLD) <= len(seats()) < 130
    for kind, pk in unattended():
        KINDS[kind].work(pk, 0)
    assert list(seats().values()) == [3] * 130 and not list(unattended())
    assert Seat.objects.filter(state=Seat.State.FILLED).count() == 1


@pytest.mark.postgres
def test_an_answer_amid_an_imports_ids_does_not_make_an_export_hold_part_of_it(
    monkeypatch, at_once
):
    study, record, exports = running_study(), labels.record_labels, []
    monkeypatch.setattr(labels, "BATCH", 40)

    def amid(*arguments):
        record(*arguments)
        if not exports:
            at_once(answer_one, at_once(join, [invitation_of(study)]))
            exports.append(pool.submit(at_once, exported, [study]))
            time.sleep(0.5)

    monkeypatch.setattr(labels, "record_labels", amid)
    with ThreadPoolExecutor(1) as pool:
        load(study, IMPORTS["more votes"][0], more_votes=True)
    assert len(exports[0].result()[0]) == len(OLD) + 1 + 6 * len(OLD)
