"""Adding judges. Any change to how one is asked makes a new version with its own labels."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from django.db import transaction

from judging import built_in, sandbox
from judging.connections import lock_connections
from judging.models import Call, Connection, Judge, Score
from judging.protocols.anthropic import VERSION
from judging.replies import REPLY_FORMATS
from judging.rules import RULES
from studies import audit, bulk
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Comment, LanguageModel, Rater, Response, Study

Mode = Judge.Mode
# Others could change what a call costs, or what comes back.
PARAMETERS = ("top_p", "top_k", "seed", "reasoning_effort", "num_ctx")
_DELETION_ACTION = "deleted a judge"
_PRICES = ("price_in", "price_out")
_SHOWS: dict[str, set[str]] = {
    Mode.PAIRWISE: {"first", "second"},
    Mode.SCORE: {"response"},
    Mode.GRADE: {"response"},
    Mode.GENERATE: {"prompt"},
}
_READS: dict[str, str] = {Mode.PAIRWISE: "pair", Mode.SCORE: "score", Mode.GRADE: "grade"}


@dataclass(frozen=True)
class JudgeSpec:
    """What is left empty is worked out from the rest, and from the study."""

    connection: Connection | None = None
    model: str = ""
    template: str = ""
    reply_format: str = ""
    max_tokens: int | None = None
    temperature: float | None = None
    price_in: float | None = None
    price_out: float | None = None
    mode: str = ""
    # One of the built-in prompts, used if there is no template.
    style: str = "guideline"
    reasons: bool | None = None
    together: bool = False
    references: bool = True
    ask_again: bool = False
    top_score: int = 10
    parameters: dict[str, Any] = field(default_factory=dict)
    fixed_instructions: str | None = None
    advice: dict[str, str] = field(default_factory=dict)
    tuned_on: list[str] = field(default_factory=list)
    rule: str = ""
    members: list[str] = field(default_factory=list)


_STORED = [one.name for one in fields(JudgeSpec) if one.name != "style"]


def spec_of(judge: Judge) -> JudgeSpec:
    return JudgeSpec(**{name: getattr(judge, name) for name in _STORED})


def draft(study: Study, name: str, spec: JudgeSpec) -> Judge:
    """A checked judge that is not saved."""
    only_singles = study.items.exists() and not study.items.exclude(b=None).exists()
    mode = spec.mode or (
        Mode.RULE
        if spec.rule
        else Mode.PANEL
        if spec.members
        else Mode.GRADE
        if only_singles
        else Mode.PAIRWISE
    )
    if spec.style not in built_in.STYLES:
        raise Refusal(
            f"There is no built-in prompt {spec.style!r}. Choose from {', '.join(built_in.STYLES)}."
        )
    if mode in _SHOWS:
        marked = (
            "brackets"
            if "[[" in spec.template
            else "output"
            if "Output (a)" in spec.template
            else "json"
        )
        spec = replace(
            spec,
            template=spec.template or built_in.template(mode, spec.style),
            reply_format=spec.reply_format or marked,
        )
    spec = replace(
        spec, mode=mode, reasons=spec.style != "bare" if spec.reasons is None else spec.reasons
    )
    judge = Judge(
        study=study, name=name.strip(), version=1, **{one: getattr(spec, one) for one in _STORED}
    )
    # A member named without a version is its newest one.
    titles = {
        name: one.title
        for one in study.judges.order_by("-candidate", "version")
        for name in (one.name, f"{one.name}@{one.version}")
    }
    judge.members = [titles.get(member, member) for member in judge.members]
    judge.instructions = _instructions(judge, study)
    check(judge)
    return judge


@transaction.atomic
def add_judge(study: Study, name: str, spec: JudgeSpec, candidate: bool = False) -> Judge:
    new = draft(study, name, spec)
    lock_study(study.pk)
    versions = study.judges.filter(name=new.name)
    judge, newest = versions.filter(candidate=False).last(), versions.last()
    if judge:
        adopt_instructions(judge, study)
        if (judge.mode == Mode.GENERATE) != (new.mode == Mode.GENERATE):
            raise Refusal(f"A judge and a writer cannot both be called {new.name!r}.")
    asking = [one for one in (*_STORED, "instructions") if one not in _PRICES]
    if candidate or not judge or any(getattr(judge, one) != getattr(new, one) for one in asking):
        new.version, new.candidate = newest.version + 1 if newest else 1, candidate
        while new.mode == Mode.GENERATE and _has_responses_of_deleted_writer(study, new.title):
            new.version += 1
        new.rater = None if new.mode == Mode.GENERATE else _new_rater(new)
        judge = new
    if spec.price_in is not None:
        judge.price_in, judge.price_out = spec.price_in, spec.price_out
    judge.save()
    return judge


def _has_responses_of_deleted_writer(study: Study, title: str) -> bool:
    """A new writer with that `title` would pass for their author, and skip their prompts."""
    deletions = audit.entries(study).filter(action=_DELETION_ACTION, subject=title)
    models = study.language_models.named(title)
    return deletions.exists() and Response.objects.filter(model__in=models).exists()


@transaction.atomic
def add_ladder(study: Study, name: str, spec: JudgeSpec) -> list[Judge]:
    """One judge for each built-in prompt, alike in all else."""
    return [
        add_judge(study, f"{name}/{style}", replace(spec, template="", style=style, reasons=None))
        for style in built_in.STYLES
    ]


def model_called(study: Study, name: str) -> LanguageModel:
    return study.language_models.named(name).first() or study.language_models.create(name=name)


def _new_rater(judge: Judge) -> Rater:
    study = judge.study
    judges = study.raters.filter(kind=Rater.Kind.JUDGE)
    if judges.filter(name=judge.title).exists():
        raise Refusal(f"Imported labels already use the name {judge.title!r}. Choose another.")
    return study.raters.create(
        kind=Rater.Kind.JUDGE,
        name=judge.title,
        model=model_called(study, judge.model) if judge.model else None,
        simulated=judges.filter(name__in=judge.members, simulated=True).exists(),
    )


@transaction.atomic
def remove_judge(judge: Judge) -> None:
    """One version, with its labels and replies. Its run stops. A writer's responses stay."""
    lock_study(judge.study_id)
    lock_connections([judge])
    if panel := next((one for one in judge.study.judges.all() if judge.title in one.members), None):
        raise Refusal(f"It sits on the panel {panel.title!r}. Delete that first.")
    audit.record(judge.study, _DELETION_ACTION, judge.title)
    rater = judge.rater
    for rows in (Call.objects.filter(judge=judge), Score.objects.filter(judge=judge)):
        bulk.delete(rows)
    judge.delete()
    if rater:
        bulk.delete(Comment.objects.filter(label__rater=rater))
        bulk.delete(rater.labels.all())
        rater.delete()


def _instructions(judge: Judge, study: Study) -> str:
    fixed = judge.fixed_instructions
    return (study.instructions if fixed is None else fixed) * (judge.mode in _READS)


def adopt_instructions(judge: Judge, study: Study) -> None:
    """Until its first run a judge follows the study's instructions. After that they are fixed."""
    if judge.instructions != _instructions(judge, study) and not judge.runs.exists():
        judge.instructions = _instructions(judge, study)
        judge.save(update_fields=["instructions"])


def adopt(judge: Judge) -> None:
    """Let the judge's bare name stand for this candidate, until there is a newer version."""
    judge.candidate = False
    judge.save(update_fields=["candidate"])


def check(judge: Judge) -> None:
    """Also before each run, since a judge that came in an archive has passed through no form."""
    if not 0 < len(judge.name) <= 150 or "@" in judge.name or not judge.name.isprintable():
        raise Refusal("A judge's name has up to 150 characters and no @, which marks its versions.")
    if judge.mode not in Mode.values:
        raise Refusal(f"There is no mode {judge.mode!r}. Choose from {', '.join(Mode.values)}.")
    if sum(map(bool, (judge.connection_id or judge.model, judge.rule, judge.members))) != 1:
        raise Refusal("A judge is a model on a connection, or a rule, or a panel of other judges.")
    if judge.mode == Mode.RULE and judge.rule not in RULES:
        raise Refusal(f"There is no rule {judge.rule!r}. Choose from {', '.join(RULES)}.")
    if judge.mode == Mode.PANEL:
        known = set(judge.study.raters.filter(kind=Rater.Kind.JUDGE).values_list("name", flat=True))
        if len(set(judge.members)) < max(len(judge.members), 2) or set(judge.members) - known:
            raise Refusal(
                f"A panel needs two or more different judges, from: {', '.join(sorted(known))}."
            )
    if judge.mode in _SHOWS:
        _check_model(judge)
        _check_prompt(judge)


def _check_model(judge: Judge) -> None:
    connection = judge.connection
    if connection is None or not 0 < len(judge.model) <= 200:
        raise Refusal("A judge needs a connection, and a model named in up to 200 characters.")
    if judge.max_tokens is not None and not 0 < judge.max_tokens <= 10_000_000:
        raise Refusal("The limit on tokens must be from 1 to 10,000,000.")
    if (judge.price_in is None) != (judge.price_out is None):
        raise Refusal("Give both prices, for tokens in and tokens out, or neither.")
    if any(
        value is not None and not 0 <= value < math.inf
        for value in (judge.temperature, judge.price_in, judge.price_out)
    ):
        raise Refusal("Prices and the temperature must be numbers from 0 up.")
    for name, value in judge.parameters.items():
        if name not in PARAMETERS or not re.fullmatch(r"[-\w.]{1,18}", str(value), re.ASCII):
            raise Refusal(
                f"The further parameters are {', '.join(PARAMETERS)}, each a number or a word."
            )
    if connection.protocol == "anthropic":
        if judge.max_tokens is None:
            raise Refusal(
                "Anthropic's protocol needs a limit on the tokens of a reply (--max-tokens)."
            )
        samples = judge.temperature is not None or judge.parameters.keys() & {"top_p", "top_k"}
        if (
            samples
            and connection.url.startswith("https://api.anthropic.com")
            and (connection.api_version or VERSION) >= VERSION
        ):
            raise Refusal(
                f"From version {VERSION}, Anthropic refuses temperature, top_p and top_k. "
                "Leave them out."
            )


def _check_prompt(judge: Judge) -> None:
    used, needed = sandbox.variables_in(judge.template), _SHOWS[judge.mode]
    if needed - used or used & ({"first", "second", "response"} - needed):
        shown = " and ".join(f"{{{{ {name} }}}}" for name in sorted(needed))
        raise Refusal(
            f"In {judge.mode} mode the template must show "
            f"{'both ' * (len(needed) > 1)}{shown}, and no other response."
        )
    if judge.mode in _READS:
        fitting = [name for name, one in REPLY_FORMATS.items() if _READS[judge.mode] in one.kinds]
        fitting = ["json"] if judge.together else fitting
        if not {judge.reply_format, judge.read_as or judge.reply_format} <= set(fitting):
            raise Refusal(
                "A judge that is asked in this way needs one of the reply formats "
                f"{', '.join(fitting)}."
            )
    if not 2 <= judge.top_score <= 100:
        raise Refusal("The top score must be from 2 to 100.")


def latest_judges(study: Study, names: Sequence[str] = (), writers: bool = False) -> list[Judge]:
    """The newest version of each named judge, or of all of them. NAME@2 names that version."""
    stored = [
        one
        for one in study.judges.select_related("rater", "connection")
        if names or (one.mode == Mode.GENERATE) == writers
    ]
    latest = {judge.name: judge for judge in stored if not judge.candidate}
    versions = latest | {f"{judge.name}@{judge.version}": judge for judge in stored}
    for name in names:
        if name not in versions:
            known = ", ".join(latest) or "none; add one with `jurybox judge add`"
            raise Refusal(f"This study has no judge called {name!r} to run. It has: {known}.")
    return list(dict.fromkeys(versions[name] for name in names or latest))
