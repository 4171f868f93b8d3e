"""Responses that models write here, and the items that are made of them."""

from collections.abc import Sequence
from typing import Any

from judging.judges import model_called
from judging.models import Call, Judge, Run
from studies.errors import Refusal
from studies.formats.rows import BadInput
from studies.importing.items import fingerprint
from studies.importing.options import Options
from studies.importing.pairing import Pairing
from studies.models import Prompt, Response, Study
from studies.signals import work_changed


def _options(pairing: dict[str, Any]) -> Options:
    scheme = pairing.get("pairing") or ("" if pairing.get("baseline") else "all")
    chosen: dict[str, Any] = {**pairing, "pairing": scheme}
    return Options(**chosen)


def check_pairing(study: Study, pairing: dict[str, Any], writers: Sequence[Judge]) -> None:
    """Before any money is spent."""
    for writer in writers:
        model_called(study, writer.title)
    try:
        Pairing(study, _options(pairing))
    except BadInput as problem:
        raise Refusal(f"The responses could not be paired: {problem.cause}.") from None


def store_responses(writer: Judge, written: Sequence[tuple[Prompt, str]]) -> None:
    model = model_called(writer.study, writer.title)
    Response.objects.bulk_create(
        Response(
            prompt=prompt,
            model=model,
            text=text,
            digest=fingerprint(prompt.digest, text, model.first_name, []),
        )
        for prompt, text in written
    )


def pair_responses(run: Run) -> None:
    """The last writer to finish does this for all, so that a sample is drawn from all of them."""
    study = run.judge.study
    writers = study.judges.filter(mode=Judge.Mode.GENERATE)
    if Run.objects.filter(judge__in=writers, state=Run.State.RUNNING).exists():
        return
    answered = Call.objects.filter(judge__in=writers, state=Call.State.ANSWERED)
    prompts = sorted(set(answered.values_list("prompt", flat=True)))
    try:
        Pairing(study, _options(run.scope["pairing"])).run(prompts)
    except BadInput as problem:
        Run.objects.filter(pk=run.pk).update(
            message=f"The responses are kept, but not paired: {problem.cause}."
        )
    work_changed.send(Study, study=study)
