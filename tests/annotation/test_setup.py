"""The set-up page, the plan and the progress figures."""

import random

import pytest
from django.db.models import F

from annotation import exclusion
from annotation.desk import Desk
from annotation.invitations import invitation_of, invite
from annotation.joining import personal_links
from annotation.models import Annotator, Turn
from annotation.planning import plan
from annotation.progress import progress
from annotation.views.setup import InvitationForm
from tests.support.annotators import Person
from tests.support.factories import make_study, pairs

PAGES = "/studies/study/annotators/"


@pytest.fixture
def study(db):
    return make_study(pairs(6))


def get_places(study):
    return plan(Desk(invitation_of(study))).places


def count_people_until_full(invitation):
    count = 0
    while invitation.study.seats.exclude(state=2).exists():
        Person(invitation).finish()
        count += 1
    return count


def test_a_last_partial_quota_needs_its_own_people(db):
    study = make_study(pairs(5))
    invitation = invite(study, 3, quota=4)
    assert get_places(study) == count_people_until_full(invitation) == 6


def test_one_person_refills_an_exclusion(study):
    count_people_until_full(invite(study, 3))
    exclusion.exclude([study.raters.first()])
    estimate = plan(Desk(invitation_of(study)))
    assert (estimate.places, estimate.items_each, estimate.seats_left) == (1, 6, 6)


@pytest.mark.parametrize("seed", range(4))
def test_the_estimate_is_the_number_of_people_who_then_fill_the_study(study, seed):
    rng = random.Random(seed)
    invitation = invite(study, 3, seed=seed, quota=rng.randint(2, 4))
    for _ in range(4):
        Person(invitation).finish()
    exclusion.exclude(rng.sample(list(study.raters.all()), 2))
    assert get_places(study) == count_people_until_full(invitation)


@pytest.mark.parametrize("break_seconds", [0, 86_400])
def test_hourly_pay_for_a_personal_link_counts_only_time_at_work(study, break_seconds):
    invitation = invite(study, 1, quota=2, reward=2)
    (annotator,) = personal_links(invitation, ["ada"])
    Person(invitation, f"?person={annotator.personal_code}").finish()
    Annotator.objects.update(joined=F("seen") - 7 * 86_400)
    end = Annotator.objects.get().seen
    first, second = Turn.objects.order_by("id")
    pause = end - 300 - break_seconds
    Turn.objects.filter(pk=first.pk).update(started=pause - 300, finished=pause)
    Turn.objects.filter(pk=second.pk).update(started=end - 300, finished=end)
    assert progress(invitation).hourly_pay == pytest.approx(12)


def test_the_headline_is_inside_the_refreshed_region(study, researcher):
    Person(invite(study, 1)).finish()
    page = researcher.get(PAGES).text
    assert page.index("data-refresh") < page.index("Every item has all its people")


@pytest.mark.parametrize(
    ("refilled_count", "expected"),
    [
        (0, "their labels count again"),
        (1, "count on 5 items, and are kept as surplus on 1 item that"),
        (6, "none of their labels counts"),
    ],
)
def test_undoing_an_exclusion_says_which_labels_count(study, researcher, refilled_count, expected):
    invitation = invite(study, 1)
    Person(invitation).finish()
    rater = study.raters.get()
    exclusion.exclude([rater])
    replacement = Person(invitation)
    for _ in range(refilled_count):
        replacement.answer()
    assert (
        expected in researcher.post(f"{PAGES}people/{rater.pk}/", {"include": ""}, follow=True).text
    )


def post_setup(researcher, study, **changes):
    stored = vars(invitation_of(study))
    fields = [name for name in InvitationForm.base_fields if stored[name] is not None]
    form = {name: stored[name] for name in fields} | changes
    return researcher.post(PAGES + "setup/", form, follow=True)


def test_making_links_keeps_unsaved_settings_on_the_page(study, researcher):
    page = post_setup(researcher, study, consent="Draft terms", names="ada", links="").text
    assert "Draft terms" in page and "not saved yet" in page and "?person=" in page
    assert invitation_of(study).consent == ""
    assert "not saved yet" not in post_setup(researcher, study, names="grace", links="").text


def test_saving_also_makes_links_for_the_names_that_were_typed(study, researcher):
    assert "?person=" in post_setup(researcher, study, quota=7, names="ada", save="").text
    assert invitation_of(study).quota == 7


def test_errors_appear_beside_their_fields_without_internal_names(study, researcher):
    response = post_setup(researcher, study, per_item=101, id_parameter="a b", save="")
    assert response.context["form"].errors == {
        "per_item": ["Ensure this value is less than or equal to 100."],
        "id_parameter": ["Use up to 50 letters, digits and underscores."],
    }
    assert "per_item:" not in response.text and invitation_of(study).per_item == 3
