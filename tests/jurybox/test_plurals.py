"""No page puts a plural after "1", in a study that has exactly one of everything."""

import html
import re

import pytest

from judging.models import Run
from judging.runs import resume_run
from judging.worker import work_on_run
from tests.jurybox.test_access import build_path, list_read_requests
from tests.support.factories import label, pairs
from tests.support.full_study import full_study

# "1", not as part of another number or a name, then at most one adjective and a plural.
WRONG_PLURAL = re.compile(
    r"(?<![\w.,@$–−-])(?<!version )(?<!Version )1 (?:(?:more|new|other|stored|known|labelled|study|check|practice) )?"
    r"(?:people|are|were|have|(?!(?:is|was|has|as|its|this|means|needs|gives|shows|counts|stays|says)\b)[a-z]{2,}[^\Wsu]s)\b"
    r"|(?<![\w.,@$–−-])1 [a-z]+ (?:are|were|have)\b"
)


def find_wrong_plurals(page):
    inline_removed = re.sub(r"</?(?:a|strong|em|span|b|small|bdi)\b[^>]*>", "", page)
    blocks = [
        " ".join(html.unescape(block).split()) for block in re.split(r"<[^>]+>", inline_removed)
    ]
    return {
        block[max(match.start() - 30, 0) : match.end() + 20]
        for block in blocks
        for match in WRONG_PLURAL.finditer(block)
    }


@pytest.mark.parametrize(
    "text", ["1 items", "<b>1</b> more labels", "by 1 people", "1 answer are needed"]
)
def test_a_wrong_plural_is_found(text):
    assert find_wrong_plurals(text)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_judged", [False, True])
def test_no_page_has_a_wrong_plural(owner, researcher, provider, is_judged):
    labels = [label("p0", "ann", "a"), label("p0", "bot", "b", "judge")]
    _, ids = full_study(owner, provider.url, pairs(1), labels)
    if is_judged:
        resume_run(Run.objects.get(pk=ids["runs"]))
        work_on_run(ids["runs"])
    pages = {}
    for request in list_read_requests():
        if not request.route.startswith("api/"):
            response = researcher.get(build_path(request.route, ids), request.body, follow=True)
            assert response.status_code == 200, request
            pages[request.route] = response.getvalue().decode()
    wrong_plurals = {route: find_wrong_plurals(page) for route, page in pages.items()}
    assert not any(wrong_plurals.values()), "\n".join(
        f"{route}: {texts}" for route, texts in wrong_plurals.items() if texts
    )
