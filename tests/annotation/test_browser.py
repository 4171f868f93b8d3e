import csv
import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support.factories import label, pairs, real, write

WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
RICH = "# Title\n\n`code` and $x^2$\n\n```\nblock\n```\n\na|b\n-|-\n1|2\n\nمرحبا بالعالم\n\n![x](http://127.0.0.1:9/i.png)"


@pytest.fixture
def link(site):
    labels = [
        label("p0", "bot", "a", "judge", criterion=name)
        for name in ("style", "facts", "tone", "wit", "care")
    ]
    long = [row | {"a": row["a"] + "\n\nA paragraph." * 80} for row in pairs(2)]
    site.run(
        "import",
        "study",
        write(site.folder / "p.jsonl", long),
        write(site.folder / "l.csv", labels),
    )
    site.serve()
    return site.run("invite", "study", "--per-item", 1, "--anonymous")


def by_position(site):
    swap = {"a": "b", "b": "a", "tie": "tie"}
    rows = site.labels("study", "--rater-kind", "human")
    return [row["choice"] if row["shown_first"] == "a" else swap[row["choice"]] for row in rows]


def test_a_pair_is_answered_by_keyboard_with_the_questions_in_view(site, link, page):
    page.goto(link)
    page.keyboard.press("Enter")
    page.wait_for_selector(".question.current")
    page.mouse.wheel(0, 1500)
    page.wait_for_function("() => scrollY > 1000")
    for question in page.locator(".question").all():
        box = question.bounding_box()
        assert 0 <= box["y"] < box["y"] + box["height"] <= 900
    for key in ("1", "1", "Backspace", "2", "3", "1", "1", "Backspace", "3", "Enter"):
        page.keyboard.press(key)
    page.get_by_role("heading", name="Item 2").wait_for()
    assert by_position(site) == ["a", "tie", "b", "a", "b"]


def test_a_pair_is_answered_by_mouse_without_javascript(site, link, browser):
    page = browser.new_page(java_script_enabled=False)
    page.goto(link)
    page.get_by_role("button", name="Start").click()
    page.wait_for_selector(".question")
    for question in page.locator(".question").all():
        question.get_by_role("radio", name="B", exact=True).check()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("heading", name="Item 2").wait_for()
    assert by_position(site) == ["b"] * 5


def test_a_reload_and_a_dropped_connection_lose_nothing(site, link, page):
    page.goto(link)
    page.keyboard.press("Enter")
    page.wait_for_selector(".question.current")
    page.keyboard.type("123cworth a note")
    page.reload()
    page.wait_for_selector(".question.current")
    page.keyboard.type("11")
    page.context.set_offline(True)
    page.keyboard.press("Enter")
    page.get_by_text("Not saved yet").wait_for()
    page.context.set_offline(False)
    page.get_by_role("heading", name="Item 2").wait_for()
    assert by_position(site) == ["a", "tie", "b", "a", "a"]
    assert {row["comment"] for row in site.labels("study", "--rater-kind", "human")} == {
        "worth a note"
    }


def test_the_diff_marks_only_words_that_differ(link, page):
    page.goto(link)
    page.keyboard.press("Enter")
    page.wait_for_selector(".question.current")
    page.keyboard.press("d")
    marked = "() => [...CSS.highlights.get('differs')].map(r => r.startContainer.data.slice(r.startOffset, r.endOffset))"
    words = set(page.evaluate(marked))
    assert {"Left", "Right"} <= words and "answer" not in words


def test_a_cold_load_is_light(link, page, browser):
    page.goto(link)
    page.keyboard.press("Enter")
    page.wait_for_selector(".question")
    cold, responses = browser.new_context(storage_state=page.context.storage_state()).new_page(), []
    cold.on("response", responses.append)
    cold.goto(link, wait_until="networkidle")
    assert cold.locator(".question").count() == 5
    assert len(responses) <= 6
    assert sum(len(response.body()) for response in responses) < 100_000


def accessible(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page, options={"runOnly": WCAG})
        assert found.violations_count == 0, found.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def prolific_visit(site, page, rows, labels):
    """By keyboard alone, with one practice item and then a quota of two."""
    practice = rows[0] | {"pair": "practice", "item_purpose": "practice", "a": RICH}
    gold = label(
        "practice", "key", "a", "gold", criterion=labels[0]["criterion"], comment="It says more."
    )
    setup = '[annotation]\nentry = "prolific"\ncompleted = "C0DE"\nconsent = "Terms."\nquota = 2\nrepeats = 0\nattention_checks = 0'
    files = {"p.jsonl": [*rows, practice], "l.csv": [*labels, gold], "s.toml": setup}
    site.run(
        "import", "study", *(write(site.folder / name, content) for name, content in files.items())
    )
    site.serve()
    page.goto(re.sub(r"{{%\w+%}}", "5f0c", site.run("invite", "study")))
    digits = "1" * len({row["criterion"] for row in labels})
    for heading, keys in [
        ("Before you begin", ["Tab", "Enter"]),
        ("Thank you for helping", ["Enter"]),
        ("Practice", [*digits, "Enter"]),
        ("It says more.", ["Enter"]),
        ("Item 1 of 2", ["g", "Escape", *digits, "Enter"]),
        ("Item 2 of 2", [*digits, "Enter"]),
        ("You have finished", []),
    ]:
        page.locator("main").get_by_text(heading).first.wait_for()
        page.wait_for_selector("body.script")
        accessible(page)
        for key in keys:
            page.keyboard.press(key)
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert (
        page.evaluate("document.activeElement.href")
        == "https://app.prolific.com/submissions/complete?cc=C0DE"
    )
    assert page.get_by_text("C0DE").is_visible()
    return [row["worker"] for row in site.labels("study", "--identities", "--rater-kind", "human")]


def test_a_prolific_visit_from_consent_to_code_by_keyboard(site, page):
    assert prolific_visit(site, page, pairs(3), [label("p0", "bot", "a", "judge")]) == ["5f0c"] * 2


def test_the_same_on_a_phone_with_seven_real_criteria(site, page):
    folder = real("crowdrag25")
    rows = [json.loads(line) for line in (folder / "pairs.jsonl").read_text().split("\n")[:3]]
    with (folder / "labels.csv").open() as file:
        criteria = sorted({row["criterion"] for row in csv.DictReader(file)})
    labels = [label(rows[0]["pair"], "bot", "a", "judge", criterion=name) for name in criteria]
    page.set_viewport_size({"width": 390, "height": 844})
    assert prolific_visit(site, page, rows, labels) == ["5f0c"] * 14
