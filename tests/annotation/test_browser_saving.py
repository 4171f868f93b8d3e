"""In Chromium: what is on screen is stored, or the annotator is told where they can see it."""

import pytest
from playwright.sync_api import expect

from annotation.invitations import invite, pause
from annotation.joining import personal_links
from annotation.known_answers import set_purpose
from annotation.models import Seat, Turn
from studies.editing import save_criterion
from tests.support.factories import exported, make_study, pairs

PHONE = {"width": 390, "height": 844}
LOST_DRAFT = "What you had entered on it was not saved."


@pytest.fixture(scope="module", autouse=True)
def allow_orm_beside_playwright():
    """Playwright's synchronous API runs an event loop in the test's thread."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield


@pytest.fixture
def study(transactional_db):
    study = make_study([row | {"a": row["a"] + "\n\nA paragraph." * 80} for row in pairs(3)])
    study.criteria.create(name="overall", question="Which?")
    return study


@pytest.fixture
def start_work(study, page, live_server, settings):
    (settings.STATIC_ROOT,) = settings.STATICFILES_DIRS  # from which live_server serves files

    def start(quota=3):
        (annotator,) = personal_links(invite(study, 1, quota=quota), ["ada"])
        page.goto(live_server.url + annotator.url[annotator.url.index("/annotate/") :])
        page.get_by_role("button", name="Start").click()
        page.wait_for_selector(".question.current")

    return start


def get_stored_answers(study):
    """Each label's choice by position on the page, and its comment."""
    swapped = {"a": "b", "b": "a"}
    return [
        (row["choice"] if row["shown_first"] == "a" else swapped[row["choice"]], row["comment"])
        for row in exported(study, everything=True, rater_kind="human")
    ]


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def type_comment(page, text):
    page.get_by_text("Add a comment").click()
    page.get_by_label("Comment", exact=True).fill(text)


def save(page):
    page.get_by_role("button", name="Save and go on").click()


def wait_for_heading(page, name):
    page.get_by_role("heading", name=name).wait_for()


def expect_in_view(page, text):
    expect(page.get_by_text(text)).to_be_in_viewport(ratio=1)


def drop_response(route):
    route.fetch()
    route.abort()


@pytest.mark.parametrize("is_first_request_stored", [False, True])
def test_an_answer_changed_while_offline_is_stored_as_changed(
    study, page, start_work, is_first_request_stored
):
    start_work()
    choose(page, "A")
    page.route(page.url, drop_response if is_first_request_stored else lambda route: route.abort())
    save(page)
    expect_in_view(page, "the server cannot be reached")
    choose(page, "B")
    type_comment(page, "On reflection")
    expect_in_view(page, "Your latest changes are unsaved")
    page.context.set_offline(True)
    page.unroute(page.url)
    save(page)
    expect_in_view(page, "the server cannot be reached")
    page.context.set_offline(False)
    wait_for_heading(page, "Item 2")
    assert get_stored_answers(study) == [("b", "On reflection")]


def test_an_answer_saved_offline_is_sent_after_a_reload_during_a_pause(study, page, start_work):
    start_work()
    choose(page, "B")
    page.route(
        page.url, lambda route: route.abort() if route.request.post_data else route.continue_()
    )
    save(page)
    expect_in_view(page, "the server cannot be reached")
    link = page.url
    page.goto(link.partition("/annotate/")[0] + "/healthz")
    page.unroute(link)
    pause(study)
    page.goto(link)
    page.get_by_text("All your answers are saved").wait_for()
    assert get_stored_answers(study) == [("b", None)]


def test_leaving_the_page_asks_for_confirmation_only_while_an_answer_is_unsent(
    study, page, start_work
):
    start_work()
    choose(page, "B")
    page.context.set_offline(True)
    save(page)
    expect_in_view(page, "Keep this tab open")
    with page.expect_event("dialog") as dialog:
        page.evaluate("setTimeout(() => location.reload())")
    assert dialog.value.type == "beforeunload"
    dialog.value.dismiss()
    page.context.set_offline(False)
    wait_for_heading(page, "Item 2")
    assert get_stored_answers(study) == [("b", None)]
    page.on("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("load"):
        page.evaluate("setTimeout(() => location.reload())")


def test_text_in_the_other_box_is_stored(study, page, start_work):
    start_work()
    type_comment(page, "Line 2 is cut off")
    page.get_by_text("Skip or flag").click()
    page.get_by_role("button", name="Flag a problem").click()
    page.get_by_role("link", name="Undo").wait_for()
    assert Turn.objects.get(outcome=Turn.Outcome.FLAGGED).reason == "Line 2 is cut off"
    page.keyboard.type("1sHard to say")
    save(page)
    wait_for_heading(page, "Item 2")
    assert get_stored_answers(study) == [("a", "Hard to say")]


def test_a_changed_last_answer_and_the_current_draft_survive_a_reload(study, page, start_work):
    start_work()
    page.keyboard.type("1cFirst thought")
    save(page)
    wait_for_heading(page, "Item 2")
    type_comment(page, "About item 2")
    page.get_by_role("link", name="Undo").click()
    wait_for_heading(page, "Change your last answer")
    choose(page, "B")
    page.get_by_label("Comment", exact=True).fill("Second thought")
    page.reload()
    expect_in_view(page, "Your latest changes are unsaved")
    save(page)
    wait_for_heading(page, "Item 2")
    assert get_stored_answers(study) == [("b", "Second thought")]
    expect(page.get_by_label("Comment", exact=True)).to_have_value("About item 2")

    page.get_by_role("link", name="Undo").click()
    choose(page, "A")
    page.get_by_role("link", name="Leave it as it was").click()
    wait_for_heading(page, "Item 2")
    expect(page.get_by_text(LOST_DRAFT)).to_be_hidden()


def test_a_second_tab_on_the_last_item_is_told(study, page, browser, start_work):
    start_work(quota=1)
    second_tab = browser.new_context(storage_state=page.context.storage_state()).new_page()
    second_tab.goto(page.url)
    choose(page, "A")
    save(page)
    wait_for_heading(page, "You have finished")
    choose(second_tab, "B")
    type_comment(second_tab, "From the second tab")
    save(second_tab)
    expect_in_view(second_tab, "what you sent just now was not saved")
    expect_in_view(second_tab, "From the second tab")
    assert get_stored_answers(study) == [("a", None)]


def test_a_draft_of_an_item_that_has_gone_is_reported(study, page, start_work):
    start_work()
    type_comment(page, "Half a thought")
    study.seats.filter(state=Seat.State.HELD).update(state=Seat.State.FILLED, annotator=None)
    page.reload()
    expect_in_view(page, LOST_DRAFT)
    expect_in_view(page, "Half a thought")


def test_a_rewording_keeps_the_answer_and_asks_again(study, page, start_work):
    start_work()
    choose(page, "B")
    save_criterion(study, study.criteria.get(), {"question": "Which is kinder?"})
    save(page)
    expect_in_view(page, "Your earlier answer on this item is saved")
    expect(page.get_by_role("group", name="Which is kinder?")).to_be_visible()
    assert get_stored_answers(study) == [("b", None)]


def test_space_after_a_digit_scrolls_and_does_not_save(study, page, start_work):
    start_work()
    page.keyboard.type("1 ")
    page.wait_for_function("() => scrollY > 300")
    page.keyboard.press("Backspace")
    page.keyboard.press("3")
    page.keyboard.press("Enter")
    wait_for_heading(page, "Item 2")
    assert get_stored_answers(study) == [("b", None)]


def test_feedback_errors_and_the_offline_notice_are_in_view_on_a_phone(study, page, start_work):
    set_purpose(study.items.get(key="p0"), "practice", {"overall": "tie"}, "They say the same.")
    page.set_viewport_size(PHONE)
    start_work()
    choose(page, "A")
    save(page)
    expect_in_view(page, "We would choose Tie.")
    expect_in_view(page, "They say the same.")
    page.get_by_role("button", name="Go on").click()
    page.get_by_text("Skip or flag").click()
    page.get_by_role("button", name="Skip", exact=True).click()
    expect_in_view(page, "Please say why.")
    expect(page.get_by_label("Why?")).to_be_in_viewport()
    choose(page, "A")
    page.context.set_offline(True)
    save(page)
    page.evaluate("scrollTo(0, 0)")
    expect_in_view(page, "the server cannot be reached")
