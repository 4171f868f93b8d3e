"""`static/workspace.js` in Chromium, on pages whose successive versions the test supplies."""

import random

import pytest
from django.template import engines

from tests.support.site import ROOT

URL = "http://127.0.0.1:9/live/"


class LivePage:
    """Playwright answers every request itself, so nothing listens at `URL`."""

    def __init__(self, page):
        self.page, self.status, self.version = page, 200, 0
        page.route(
            "**/live/",
            lambda route: route.fulfill(
                status=self.status, body=self.html, content_type="text/html"
            ),
        )
        page.route(
            "**/static/*",
            lambda route: route.fulfill(
                path=ROOT / "static" / route.request.url.rpartition("/")[2]
            ),
        )

    def serve(self, content, attribute='data-refresh="0.02"'):
        self.version += 1
        self.html = (
            engines["django"]
            .from_string(
                '{% extends "workspace.html" %}{% block main %}'
                f'<div id="live" {attribute}>{content}</div>'
                f'<p id="version" {attribute}>version {self.version}</p>'
                "{% endblock %}"
            )
            .render()
        )

    def open(self, content):
        self.serve(content)
        self.page.goto(URL)

    def update(self, content, **options):
        self.serve(content, **options)
        self.page.get_by_text(f"version {self.version}", exact=True).wait_for()


@pytest.fixture
def live(page):
    return LivePage(page)


def render_run(run_id, call_count, notice=""):
    return f"""<section class="card"><h2><a href="/judges/{run_id}/">Judge {run_id}</a></h2>
      {notice}
      <p class="progress">{call_count} of 800 calls answered, ${call_count / 100} spent</p>
      <details><summary>Budget of {run_id}</summary><p>{call_count}</p></details>
      <form><input type="hidden" name="token" value="{call_count}">
        <input name="budget" value="{call_count}"><textarea name="note">{call_count}</textarea>
        <select name="format"><option>json</option><option>text</option></select>
        <input type="checkbox" name="follow">
        <button type="button" name="pause" value="{run_id}">Pause</button></form></section>"""


def test_user_state_survives_a_refresh_that_inserts_rows_above(live, page):
    live.open(render_run(1, 9))
    card = page.locator("section", has_text="Judge 1")
    card.get_by_text("Budget of 1").click()
    card.locator("[name=budget]").fill("25")
    card.locator("textarea").fill("typed")
    card.locator("select").select_option("text")
    card.get_by_role("checkbox").check()
    card.get_by_role("button").focus()

    live.update(render_run(2, 1) + render_run(1, 10, '<p class="notice">1 call failed</p>'))
    assert card.locator(".progress").inner_text() == "10 of 800 calls answered, $0.1 spent"
    assert card.get_by_role("button").evaluate("button => button === document.activeElement")
    assert card.locator("details").evaluate("details => details.open")
    assert card.locator("form").evaluate("form => Object.fromEntries(new FormData(form))") == {
        "token": "10",
        "budget": "25",
        "note": "typed",
        "format": "text",
        "follow": "on",
    }

    card.locator(".progress").evaluate(
        "({firstChild: text}) => getSelection().setBaseAndExtent(text, 6, text, 15)"
    )
    live.update(render_run(1, 100))
    assert page.evaluate("getSelection().toString()") == "800 calls"

    card.locator("[name=budget]").focus()
    live.update(render_run(1, 101))
    page.keyboard.press("End")
    page.keyboard.type("0")
    assert card.locator("[name=budget]").input_value() == "250"


def test_a_click_that_spans_a_refresh_reaches_its_button(live, page):
    live.open(render_run(1, 1))
    button = page.get_by_role("button", name="Pause")
    button.evaluate("button => button.onclick = () => window.clicked = true")
    button.hover()
    page.mouse.down()
    live.update(render_run(1, 2, '<p class="notice">This moves the button down.</p>' * 3))
    page.mouse.up()
    assert page.evaluate("window.clicked")
    page.get_by_text("2 of 800").wait_for()

    button.focus()
    live.update(render_run(1, 3).replace('name="pause"', 'name="cancel"'))
    assert page.evaluate("document.activeElement.name") != "cancel"


def test_a_patched_region_equals_what_the_server_sent(live, page):
    generator = random.Random(0)

    def generate_html(depth):
        parts = []
        for _ in range(generator.randrange(5)):
            tag = generator.choice(["div", "span", "section"])
            attribute = generator.choice(["", ' class="a"', ' class="b" title="c"'])
            words = " ".join(
                generator.choices(["1", "22", "of", "calls", "", "😀"], k=generator.randrange(6))
            )
            parts.append(
                f"<{tag}{attribute}>{generate_html(depth - 1)}</{tag}>"
                if depth and generator.random() < 0.6
                else words
            )
        return "".join(parts)

    live.open("")
    for _ in range(25):
        content = generate_html(3)
        live.update(content)
        assert page.locator("#live").inner_html() == content


def test_a_failed_refresh_is_announced_and_polling_ends_with_the_work(live, page):
    live.open("running")
    live.status = 503
    page.get_by_text("may be out of date").wait_for()
    live.status = 200
    live.update('<input value="link"><button data-copy hidden>Copy</button>', attribute="")
    page.get_by_text("may be out of date").wait_for(state="hidden")
    assert page.locator("[data-refresh]").count() == 0
    assert page.get_by_role("button", name="Copy").is_visible()


def test_a_page_whose_subject_is_deleted_shows_the_servers_explanation(live, page):
    live.open("running")
    live.status, live.html = 404, "<h1>Nothing is here</h1>"
    page.get_by_role("heading", name="Nothing is here").wait_for()
