"""One study's labels under one selection and one set of conventions, computed on as needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Exists, OuterRef

from analysis.cell_rows import cell_rows
from analysis.estimates import Row
from analysis.inclusion import SamplingDesign
from analysis.judge_versions import get_current_rater_ids, get_rejected_candidates
from analysis.loading import Family, Selection, StudyLabels, load
from analysis.stats.bench import Bench, Verdicts
from analysis.stats.comparison import has_weight
from analysis.stats.conventions import Conventions
from analysis.stats.data import NOBODY, Array, subset
from analysis.stats.item_sets import group_by_shared_units
from analysis.wording import describe_item_set
from judging.models import Judge
from studies.models import Criterion, LanguageModel, Rater, Study

type Judges = list[tuple[Rater, Verdicts]]


@dataclass(frozen=True)
class JudgeGroup:
    """Judges that can be shown side by side, each with its verdicts on just their shared units."""

    judges: Judges
    # Describes the shared units. None if there is one group and no verdict was left out.
    name: str | None
    is_restricted: bool


def name_item_sets[Key: Rater | None](masks: dict[Key, Array]) -> dict[Key, str | None]:
    """Describe each rater's units, or give None if all rated the same ones. A key of None stands
    for people. Raters with an empty mask are left out."""
    groups: dict[bytes, list[Key]] = {}
    for rater, mask in masks.items():
        if mask.any():
            groups.setdefault(mask.tobytes(), []).append(rater)
    names: dict[Key, str | None] = {}
    for raters in groups.values():
        rater_names = [rater.name if isinstance(rater, Rater) else "people" for rater in raters]
        name = describe_item_set(int(masks[raters[0]].sum()), rater_names)
        names |= dict.fromkeys(raters, name if len(groups) > 1 else None)
    return names


def _get_compared_units(judge: Verdicts) -> Array:
    return has_weight(judge.table)


@dataclass
class Slice:
    """What one row of a table is about: all comparisons together, or one criterion."""

    analysis: Analysis
    family: Family
    criterion: Criterion | None
    bench: Bench

    def judges(self) -> Iterator[tuple[Rater, Verdicts]]:
        raters = self.analysis.labels.raters
        return (
            (raters[pk], self.bench.judges[pk])
            for pk in sorted(self.bench.judges, key=lambda pk: raters[pk].name)
        )

    def get_current_judges(self) -> Judges:
        """Without tuning candidates, and versions that a newer one has replaced."""
        current_ids = get_current_rater_ids(self.analysis.study)
        return [(rater, judge) for rater, judge in self.judges() if rater.pk in current_ids]

    def group_judges(
        self, judges: Judges, get_units: Callable[[Verdicts], Array] = _get_compared_units
    ) -> list[JudgeGroup]:
        """Group `judges` by the units that they share, largest group first. `get_units` gives the
        mask of a judge's units, by default those that people labelled too."""
        masks = [get_units(judge) for _, judge in judges]
        item_sets, groups = group_by_shared_units(masks, self.bench.prompt), []
        for item_set in item_sets:
            members = [judges[index] for index in item_set.members]
            count = int(item_set.mask.sum())
            if is_restricted := count < item_set.largest_count:
                members = [
                    (rater, self.bench.restrict(judge, item_set.mask)) for rater, judge in members
                ]
            name = describe_item_set(count, [rater.name for rater, _ in members])
            needs_name = is_restricted or len(item_sets) > 1
            groups.append(JudgeGroup(members, name if needs_name else None, is_restricted))
        return groups

    @cached_property
    def judge_groups(self) -> list[JudgeGroup]:
        return self.group_judges(list(self.judges()))

    @cached_property
    def compared_item_sets(self) -> dict[Rater, str | None]:
        """By judge: a description of its labelled units, or None if all have the same ones."""
        masks = {rater: judge.asked & self.bench.labelled for rater, judge in self.judges()}
        return name_item_sets(masks)

    def build_judge_row(self, rater: Rater) -> Row:
        """Start a row whose figures are on all of the judge's labelled units."""
        return self.row(rater) | {"item_set": self.compared_item_sets.get(rater)}

    def well_covered(self) -> Judges:
        """The largest group's judges, with all their verdicts. A trial is not among them."""
        return [
            (rater, self.bench.judges[rater.pk])
            for group in self.judge_groups[:1]
            for rater, _ in group.judges
        ]

    def row(self, *raters: Rater) -> Row:
        return {
            "criterion": self.criterion and self.criterion.name,
            **({"judge": raters[0].name} if raters else {}),
            "simulated": bool(
                self.family.simulated.any() or any(rater.simulated for rater in raters)
            ),
        }


@dataclass
class Analysis:
    study: Study
    conventions: Conventions = field(default_factory=Conventions)
    selection: Selection = field(default_factory=Selection)
    # The name of a judge to include even if it is a rejected tuning candidate.
    candidate: str = ""

    @cached_property
    def hidden_rater_ids(self) -> list[int]:
        hidden = get_rejected_candidates(self.study).exclude(name=self.candidate)
        return list(hidden.values_list("id", flat=True))

    @cached_property
    def labels(self) -> StudyLabels:
        labels = self.selection.labels(self.study)
        if self.hidden_rater_ids:
            labels = labels.exclude(rater__in=self.hidden_rater_ids)
        return load(self.study, labels)

    @cached_property
    def cells(self) -> Row:
        return cell_rows(self.labels, self.conventions)

    @cached_property
    def families(self) -> list[Slice]:
        return [
            Slice(
                self,
                family,
                family.criteria[0] if len(family.criteria) == 1 else None,
                Bench(family.data, self.conventions),
            )
            for family in self.labels.families
        ]

    @property
    def comparisons(self) -> list[Slice]:
        return [one for one in self.families if one.bench.data.pairwise]

    @cached_property
    def criteria(self) -> list[Slice]:
        """For figures that would mean nothing if criteria were pooled."""
        return [
            whole
            if whole.criterion
            else Slice(
                self,
                whole.family,
                one,
                Bench(subset(whole.bench.data, whole.bench.data.criterion == at), self.conventions),
            )
            for whole in self.families
            for at, one in enumerate(whole.family.criteria)
        ]

    @cached_property
    def models(self) -> dict[int, LanguageModel]:
        return self.study.language_models.in_bulk()

    def model_name(self, pk: int) -> str | None:
        return None if pk == NOBODY else self.models[int(pk)].name

    @cached_property
    def _models_by_name(self) -> dict[str, LanguageModel]:
        return {
            name.casefold(): model for model in self.models.values() for name in model.all_names
        }

    def model_of(self, judge: Rater) -> LanguageModel | None:
        """An imported judge is taken for the model of its name, up to any slash."""
        names = (judge.name.casefold(), judge.name.casefold().partition("/")[0])
        return self.models.get(judge.model_id or 0) or next(
            filter(None, map(self._models_by_name.get, names)), None
        )

    def model_name_of(self, judge: Rater) -> str:
        model = self.model_of(judge)
        return model.name if model else judge.name.partition("/")[0]

    @cached_property
    def _writer_models(self) -> dict[str, str]:
        """Generated responses carry their writer's title, and not the name of its model."""
        writers = self.study.judges.filter(mode=Judge.Mode.GENERATE)
        return {writer.title.casefold(): writer.model.casefold() for writer in writers}

    def _get_lineage(self, name: str) -> set[tuple[str, str]]:
        """Return the names and families of the model called `name`, or that its writer called."""
        model = self._models_by_name.get(name.casefold())
        names = {alias.casefold() for alias in model.all_names} if model else set()
        names |= {self._writer_models[alias] for alias in names & self._writer_models.keys()}
        names.add(name.casefold())
        models = filter(None, map(self._models_by_name.get, names))
        return {("name", alias) for alias in names if alias} | {
            ("family", known.family) for known in models if known.family
        }

    def find_related_generators(self, judge: Rater) -> set[int]:
        """Return the ids of the models that are the judge's own, or of its family."""
        lineage = self._get_lineage(self.model_name_of(judge))
        return {pk for pk, model in self.models.items() if lineage & self._get_lineage(model.name)}

    @cached_property
    def judges(self) -> dict[int, Judge]:
        """Those that were asked here, by rater."""
        return {judge.rater_id: judge for judge in self.study.judges.all() if judge.rater_id}

    @cached_property
    def judge_count(self) -> int:
        """Before any filter, so that filtering cannot weaken a correction for many tests."""
        return self.study.raters.filter(kind=Rater.Kind.JUDGE).count() - len(self.hidden_rater_ids)

    @cached_property
    def family_count(self) -> int:
        """Likewise. All comparisons are one family, and each other criterion is its own."""
        return len({one.compares or one.name for one in self.study.criteria.all()})

    def tests_in(self, rows: list[Row]) -> int:
        """Their number, and as many again for each family that is not shown."""
        return len(rows) * self.family_count // max(len(self.families), 1)

    @cached_property
    def scorers(self) -> set[int]:
        scores = self.study.labels.model.objects.filter(rater=OuterRef("pk"), score_a__isnull=False)
        return set(
            self.study.raters.filter(Exists(scores), kind=Rater.Kind.JUDGE).values_list(
                "id", flat=True
            )
        )

    @cached_property
    def sampling_design(self) -> SamplingDesign:
        return SamplingDesign(self.study)
