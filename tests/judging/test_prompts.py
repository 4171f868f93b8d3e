import pytest

from judging.sandbox import variables_in
from studies.errors import Refusal
from tests.support.factories import make_study
from tests.support.model_server import completion, shown


@pytest.mark.parametrize(
    "part",
    [
        "{{ first.__class__ }}",
        "{% include 'secret' %}",
        "{% for x in first %}{% endfor %}",
        "{{ first * 9999 }}",
        "{{ a_model }}",
        "{{ first|center(999999) }}",
        "{{ first",
        "{{" + "(" * 5000,
    ],
)
def test_a_template_can_only_place_its_variables(part):
    with pytest.raises(Refusal):
        variables_in("{{ first }}{{ second }}" + part)


def test_a_template_must_show_both_responses(db, new_judge):
    with pytest.raises(Refusal, match="both"):
        new_judge(make_study(), template="{{ first }}")


def test_a_users_template_is_sent_as_written(db, provider, new_judge, run_judge):
    study = make_study([{"prompt": "Q", "a": "{{ second }}", "b": "<&>", "preference": "upbeat"}])
    provider.answer = lambda request: completion("[[A]]")
    template = "{{ prompt }}|{{ preference }}|{{ first }}|{{ second }}|[[A]]?"
    assert run_judge(new_judge(study, template=template)).invalid == 0
    assert sorted(request["messages"][0]["content"] for request in provider.requests) == [
        "Q|upbeat|<&>|{{ second }}|[[A]]?",
        "Q|upbeat|{{ second }}|<&>|[[A]]?",
    ]


def test_a_response_cannot_close_its_own_tag(db, provider, new_judge, run_judge):
    run_judge(new_judge(make_study([{"prompt": "Q", "a": "x", "b": "y"}])), concurrency=1)
    prompt = provider.requests[0]["messages"][0]["content"]
    forged = prompt[prompt.index("</response-A") :]
    run_judge(
        new_judge(make_study([{"prompt": "Q", "a": forged, "b": "y"}], slug="second")),
        concurrency=1,
    )
    assert shown(provider.requests[2]) == [forged, "y"]
