"""Connections, judges and runs as plain data, checked alike for pages, the API and set-up files."""

import json
import re
from dataclasses import fields
from typing import Any

from rest_framework import serializers as s

from judging import built_in
from judging.connections import find_connection
from judging.judges import JudgeSpec, add_judge, add_ladder
from judging.models import Judge
from judging.planning import MAX_REPEATS, Scope
from judging.protocols import PROTOCOLS
from judging.protocols.base import TOKEN_LIMIT_FIELDS
from judging.replies import REPLY_FORMATS
from judging.rules import RULES
from judging.runs import MAX_CONCURRENCY
from studies.importing.options import PAIRINGS
from studies.models import Study
from studies.schemas import Strict, long_text


def _text(longest: int = 200, **options: Any) -> s.CharField:
    return s.CharField(max_length=longest, allow_blank=True, required=False, **options)


def _whole(most: int, **options: Any) -> s.IntegerField:
    return s.IntegerField(min_value=1, max_value=most, required=False, allow_null=True, **options)


def _number(**options: Any) -> s.FloatField:
    return s.FloatField(required=False, allow_null=True, **options)


def _choice(choices: Any) -> s.ChoiceField:
    return s.ChoiceField(list(choices), allow_blank=True, required=False)


def _flag(help_text: str) -> s.BooleanField:
    return s.BooleanField(required=False, help_text=help_text)


class ConnectionValues(Strict):
    name = s.CharField(max_length=80)
    protocol = s.ChoiceField(list(PROTOCOLS), required=False)
    url = s.CharField(max_length=2000, required=False)
    api_version = s.RegexField(
        r"^[0-9-]{1,20}$", allow_blank=True, required=False, help_text="Anthropic's."
    )
    token_limit_field = s.ChoiceField(
        TOKEN_LIMIT_FIELDS,
        allow_blank=True,
        required=False,
        help_text="For the openai protocol. If blank, it is chosen by the host name.",
    )
    key_env = _text(help_text="The environment variable that holds the key.")
    key = _text(4000, write_only=True, help_text="Stored encrypted, and never shown.")
    at_once = _whole(100_000)
    per_minute = _whole(10**8)
    cap = _number(help_text="US dollars, over all studies and all time.")


class JudgeValues(Strict):
    name = s.CharField(max_length=150)
    mode = _choice(Judge.Mode.values)
    connection = _text(allow_null=True, help_text="The name of a connection.")
    model = _text()
    style = s.ChoiceField(
        list(built_in.STYLES), required=False, write_only=True, help_text="A built-in prompt."
    )  # type: ignore[assignment]
    template = long_text()
    reply_format = _choice(REPLY_FORMATS)
    reasons = _flag("Ask for reasons before the verdict.")
    together = _flag("All criteria in one call.")
    references = _flag("Show the reference answers.")
    ask_again = _flag("After an unclear reply, ask once for the bare verdict.")
    top_score = s.IntegerField(min_value=2, max_value=100, required=False)
    max_tokens = _whole(10**7)
    temperature = _number()
    parameters = s.DictField(required=False)
    advice = s.DictField(
        child=long_text(), required=False, help_text="By criterion; follows its guideline."
    )
    tuned_on = s.ListField(
        child=s.RegexField(r"^-?[0-9]{1,19}$"),
        required=False,
        help_text="Fingerprints of prompts, on which its labels never count.",
    )
    fixed_instructions = long_text(allow_null=True, help_text="In place of the study's.")
    price_in = _number(help_text="Dollars per million tokens.")
    price_out = _number()
    rule = _choice(RULES)
    members = s.ListField(
        child=s.CharField(max_length=200), required=False, help_text="A panel's judges."
    )


def typed(written: dict[str, str]) -> dict[str, Any]:
    """Parameters as a form or a command gives them, with numbers as numbers."""
    return {
        name: json.loads(value)
        if re.fullmatch(r"-?(0|[1-9]\d{0,15})(\.\d+)?", value, re.ASCII)
        else value
        for name, value in written.items()
    }


def spec_from(values: dict[str, Any]) -> JudgeSpec:
    given = {one.name: values[one.name] for one in fields(JudgeSpec) if one.name in values}
    given["connection"] = find_connection(given["connection"]) if given.get("connection") else None
    return JudgeSpec(**given)


def save_judges(study: Study, values: dict[str, Any]) -> list[Judge]:
    if values.get("ladder"):
        return add_ladder(study, values["name"], spec_from(values))
    return [add_judge(study, values["name"], spec_from(values))]


class ScopeValues(Strict):
    task = _text()
    model = _text(help_text="Only items with a response from it.")
    metadata = _text(1000, help_text="As key=value.")
    criterion = _text()
    labelled = _flag("Only what people have labelled.")
    sample = _whole(10**8)
    probes = _flag("The probes, in place of the study's items.")
    repeats = _whole(MAX_REPEATS)
    pairing = _choice(PAIRINGS)
    baseline = _text()
    per_prompt = _whole(1000)


class RunValues(ScopeValues):
    judges = s.ListField(child=s.CharField(), default=list, help_text="Every judge unless told.")
    concurrency = _whole(MAX_CONCURRENCY)
    budget = _number(help_text="US dollars, for all these judges together.")
    no_budget = _flag("Needed to run without a budget on a connection with a key.")
    follow = s.BooleanField(
        required=False, allow_null=True, help_text="Also judge items that arrive later."
    )


class BudgetValues(Strict):
    budget = _number(help_text="US dollars. What the run has already spent counts towards it.")
    no_budget = _flag("Go on without a budget.")


class RetryValues(Strict):
    max_tokens = _whole(
        10**7,
        help_text="The judge's new token limit. By default it is raised if it cut replies off.",
    )
    concurrency = _whole(MAX_CONCURRENCY)
    budget = _number(help_text="US dollars. By default, what is left of the last run's budget.")
    no_budget = _flag("Needed to run without a budget on a connection with a key.")


def scope_from(values: dict[str, Any]) -> Scope | None:
    """None if nothing is said, so that an unfinished run keeps its own."""
    given = {name: values[name] for name in ScopeValues().get_fields() if values.get(name)}
    pairing: dict[str, Any] = {
        name: given.pop(name) for name in ("pairing", "baseline", "per_prompt") if name in given
    }
    return Scope(**given, pairing=pairing) if given or pairing else None


def run_options(values: dict[str, Any]) -> dict[str, Any]:
    named = {
        name: values[name]
        for name in ("concurrency", "budget", "no_budget", "follow")
        if name in values
    }
    return named | {"scope": scope_from(values)}
