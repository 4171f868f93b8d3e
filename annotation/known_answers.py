"""Making an item a practice or check item, with the answers that it should get."""

from collections.abc import Mapping

from django.db import transaction

from studies.criteria import active_criteria, applies
from studies.errors import Refusal
from studies.labels import NewLabel, note_edit, record_labels
from studies.locks import lock_study
from studies.models import Criterion, Item, Rater, Study
from studies.signals import work_changed

KEY = "answer-key"


def criteria_of(item: Item) -> list[Criterion]:
    return [
        one for one in active_criteria(item.study_id) if applies(one, item.task_id, item.is_pair)
    ]


@transaction.atomic
def set_purpose(
    item: Item, purpose: str, answers: Mapping[str, str], explanation: str = ""
) -> None:
    """`answers` names a choice for some of the item's criteria, by the pair's own sides."""
    study = lock_study(item.study_id)
    joins_or_leaves = (purpose == Item.Purpose.STUDY) != (item.purpose == Item.Purpose.STUDY)
    if joins_or_leaves and item.labels.filter(rater__kind=Rater.Kind.HUMAN).exists():
        raise Refusal(
            "People have labelled this item, and that would change whether their labels count."
        )
    criteria = {criterion.name: criterion for criterion in criteria_of(item)}
    key, _ = study.raters.get_or_create(kind=Rater.Kind.GOLD, name=KEY)
    labels = []
    for name, answer in answers.items():
        criterion = criteria.get(name)
        codes = (
            {criterion.choice_names[code]: code for code in criterion.offered} if criterion else {}
        )
        if criterion is None or answer not in codes:
            raise Refusal(f"{answer!r} is no answer that this item can get on {name!r}.")
        labels.append(
            NewLabel(item.pk, criterion.pk, key.pk, int(codes[answer]), comment=explanation)
        )
    item.labels.filter(rater=key).delete()
    if purpose != Item.Purpose.STUDY:
        record_labels(study.pk, labels)
        if not item.labels.filter(rater__kind=Rater.Kind.GOLD).exists():
            raise Refusal("Give the known answer to at least one question.")
    item.purpose = purpose
    item.save(update_fields=["purpose"])
    note_edit(study.pk)
    work_changed.send(Study, study=study)
