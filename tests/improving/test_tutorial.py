"""The tutorial's own commands, and the same path for pairs in the browser."""

import re
import shlex

from tests.support.annotators import filled_in, questions_on
from tests.support.factories import write
from tests.support.site import ROOT, browser_client
from tests.support.taste import colour_pairs, liked, outputs, player


def label_by_taste(url):
    with browser_client() as client:
        page = client.get(url)
        form = filled_in(page.text) | {"start": ""}
        while questions_on((page := client.post(page.url, data=form)).text):
            form = filled_in(page.text, "pass" if "is amber" in page.text else "fail")


def test_the_tutorial_ends_with_a_corrected_pass_rate(site, provider):
    provider.answer, rows = player(learns=True), outputs(200)
    text = (ROOT / "docs/tutorial.md").read_text()
    write(
        site.folder / "outputs.csv",
        [{key: row[key] for key in ("prompt", "response")} for row in rows],
    )
    write(site.folder / "study.toml", re.search(r"```toml\n(.*?)```", text, re.S)[1])
    site.serve()
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines():
        command = line.replace(
            "ollama --url http://127.0.0.1:11434", f"openai --url {provider.url}"
        )
        printed[line] = site.run(*shlex.split(command)[1:])
        if line == "jurybox sample support":
            label_by_taste(printed[line])
    assert "is better than grader@1" in printed["jurybox tune support grader"]
    assert "Corrected" in printed["jurybox report support --part corrected"]
    assert len(site.labels("support", "--rater-kind", "human")) == 150
    (rate,) = [row["corrected"] for row in site.report("support")["corrected"]]
    truth = sum(liked(row) == "pass" for row in rows) / len(rows)
    assert abs(rate["value"] - truth) < 0.15 and rate["low"] < rate["value"] < rate["high"]


def test_pairs_go_the_whole_way_in_the_browser(site, provider, page):
    provider.answer = player(learns=True)
    rows = [row | {"a_model": "one", "b_model": "two"} for row in colour_pairs(140)]
    site.run("import", "s", write(site.folder / "pairs.jsonl", rows))
    site.run("connect", "local", "--url", provider.url)
    site.run("judge", "add", "s", "j", "--connection", "local", "--model", "m")
    site.serve()
    page.goto(site.run("login-link"))
    page.goto(f"{site.url}/studies/s/improve/")
    page.get_by_label("Items to draw").fill("90")
    page.get_by_role("button", name="Draw and start labelling").click()
    page.get_by_role("button", name="Start").click()
    for number in range(1, 111):
        page.get_by_text(f"{number} of 110").wait_for()
        page.keyboard.press("1" if "amber" in page.locator(".response").first.inner_text() else "3")
        page.keyboard.press("Enter")
    page.get_by_role("link", name="Back to the study").click()
    page.get_by_role("link", name="Tune a judge on them").click()
    page.get_by_role("button", name="Tune it").click()
    page.get_by_text("is better than j@1").wait_for(timeout=90_000)
    page.get_by_role("link", name="Run it on everything").click()
    page.get_by_role("button", name="Start", exact=True).click()
    page.get_by_role("link", name="See how it agrees").wait_for()
    page.get_by_role("link", name="History, drift and card").click()
    assert page.locator(".diff ins").count() > 10
    page.get_by_role("button", name="Ask it again").click()
    page.get_by_text("There is no evidence of drift").wait_for(timeout=60_000)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download its card").click()
    page.goto(f"{site.url}/studies/s/results/leaderboard/")
    assert "people would give" in page.locator("#corrected .answer").inner_text()
    page.goto(f"{site.url}/studies/s/judges/cards/new/")
    page.get_by_label("Judge card").set_input_files(download.value.path())
    page.get_by_label("Name").fill("copy")
    page.get_by_role("button", name="Import").click()
    page.get_by_text("Saved copy.").wait_for()
