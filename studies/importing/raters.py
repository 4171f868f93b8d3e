"""Finds or creates the rater that a row names."""

from studies.formats.rows import BadInput
from studies.formats.values import fold
from studies.importing.records import RaterRecord
from studies.models import Rater, Study
from studies.raters import add_person


class RaterIndex:
    def __init__(self, study: Study) -> None:
        self._study = study
        # Names by id, of the annotators and judges who label in Jurybox itself.
        self.at_work_here = {
            pk: name
            for role in Rater._meta.related_objects
            if role.one_to_one
            for pk, name in study.raters.exclude(**{role.name: None}).values_list("id", "name")
        }
        # A file's spelling of a name, and the stored one that differs from it only in case.
        self.respelled: dict[str, str] = {}
        self._ids: dict[RaterRecord, int] = {}
        self._spellings: dict[tuple[str, str], list[str]] = {}
        for pk, kind, name in study.raters.values_list("id", "kind", "name"):
            if pk not in self.at_work_here:
                self._spellings.setdefault((kind, fold(name)), []).append(name)

    @property
    def has_anonymous_votes(self) -> bool:
        return any(not (record.name or record.identity) for record in self._ids)

    def get_id(self, record: RaterRecord, is_exact: bool) -> int:
        """Names ignore case unless `is_exact`, which is for an export's own, distinct names."""
        if pk := self._ids.get(record):
            return pk
        name = record.name if is_exact else self._normalize_name(record)
        rater = self._get_or_create(record._replace(name=name))
        if rater.simulated != record.simulated:
            raise BadInput(
                f"{rater.name or 'the anonymous rater'} would be both simulated and real. "
                "Give each its own name"
            )
        self._ids[record] = rater.pk
        return rater.pk

    def _normalize_name(self, record: RaterRecord) -> str:
        key = (record.kind, fold(record.name))
        spellings = self._spellings.setdefault(key, [record.name])
        if record.name in spellings:
            return record.name
        self.respelled[record.name] = spellings[0]
        return spellings[0]

    def _get_or_create(self, record: RaterRecord) -> Rater:
        raters = self._study.raters
        if record.identity and not record.name and record.kind == Rater.Kind.HUMAN:
            rater = raters.filter(kind=record.kind, identity=record.identity).first()
            if rater is None:
                rater = add_person(self._study, record.identity, record.simulated)
                raters.filter(pk=rater.pk).update(excluded=record.excluded)
            return rater
        defaults = {
            "identity": record.identity if record.name else "",
            "simulated": record.simulated,
            "excluded": record.excluded,
        }
        return raters.get_or_create(kind=record.kind, name=record.name, defaults=defaults)[0]
