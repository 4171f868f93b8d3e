"""Turns written answers into a criterion's codes, and works out what a new criterion offers."""

import re
from collections import Counter

from django.db.models import Case, F, When

from studies.criteria import MAX_CATEGORIES, default_wording, read_offered
from studies.formats import values, vocabulary
from studies.formats.columns import plain
from studies.formats.rows import BadInput, quoted
from studies.importing.draft import CriteriaDraft
from studies.importing.options import Options
from studies.models import Choice, Criterion
from studies.slices import stretches

VOTES_TO_RULE_OUT_TIES = 100

_COMPARISONS = {
    spelling: choice.value
    for choice, spellings in {
        Choice.A: "a modela systema responsea answera outputa",
        Choice.B: "b modelb systemb responseb answerb outputb",
        Choice.TIE: "tie tied draw equal same",
        Choice.BOTH_BAD: "bothbad tiebothbad",
        Choice.INVALID: "invalid",
    }.items()
    for spelling in spellings.split()
}


class Unusable(BadInput):
    """An answer that is none of the criterion's choices. A user may choose to leave these out."""


class Missing(Unusable):
    """A marker for no answer, such as "#N/A". These are always left out, and listed."""


class Answers:
    """One criterion's answers during an import."""

    def __init__(
        self,
        draft: CriteriaDraft,
        name: str,
        compares: bool,
        options: Options,
        offered: str,
        ties: bool | None,
    ) -> None:
        """`offered` is what the file says of its choices, and `ties` what its format allows."""
        known = draft.find(name)
        self._is_new, self._options = not known, options
        self._declared = [values.name(one) for one in read_offered(offered)]
        self._ties = "tie" in self._declared if self._declared else ties
        if options.ties is not None:
            self._ties = options.ties
            if known and compares and known.ties != options.ties:
                raise BadInput(
                    f"the criterion {name!r} exists, and an import cannot change whether it allows "
                    "a tie. Change it in the study's settings or set-up file"
                )
        self.criterion = known or draft.add(
            Criterion(
                name=name,
                kind=Criterion.Kind.PAIR if compares else Criterion.Kind.GRADE,
                ties=self._ties is not False or not compares,
                both_bad=compares and "both_bad" in self._declared,
                **default_wording(name, compares),
            )
        )
        self._spellings = {key.casefold(): meant for key, meant in options.answers.items()}
        self._listed_grades = {
            grade.casefold() for order in options.grade_orders for grade in order
        }
        self._codes: dict[tuple[str, bool, bool], int] = {}
        self._votes: Counter[int] = Counter()
        if self._is_new and not compares:
            for grade in self._declared:
                self._grade(grade)

    def code(self, answer: str, is_pair: bool, by_judge: bool) -> int:
        key = (answer, is_pair, by_judge)
        if key not in self._codes:
            criterion = self.criterion
            if is_pair != criterion.compares:
                kinds = ("a pair", "single responses") if is_pair else ("one response", "pairs")
                raise BadInput("this item is {}, but the criterion is for {}".format(*kinds))
            meant = self._spellings.get(answer.casefold(), answer)
            if not meant:
                raise Unusable("the choice is empty")
            self._codes[key] = self._comparison(meant, by_judge) if is_pair else self._grade(meant)
        code = self._codes[key]
        self._votes[code] += not by_judge
        return code

    def _comparison(self, answer: str, by_judge: bool) -> int:
        # Only spacing and case are forgiven: "a?" or "-a" may not mean a.
        code = _COMPARISONS.get(plain(answer)) if re.fullmatch(r"[\w ()]+(-\w+)?", answer) else None
        if code is None:
            self._check_present(answer)
            raise Unusable(f"{quoted(answer)} is not a, b, tie, both_bad or invalid")
        if code == Choice.BOTH_BAD and self._is_new and not by_judge:
            self.criterion.both_bad = True
        # A judge may tie where people could not; the analysis then splits its vote.
        if not by_judge and code != Choice.INVALID and code not in self.criterion.offered:
            raise Unusable(f"{self.criterion.name!r} does not offer {quoted(answer)}")
        return code

    def _grade(self, answer: str) -> int:
        answer = re.sub(r"^(-?\d+)\.0+$", r"\1", answer)
        categories = self.criterion.categories
        for code, name in self.criterion.choice_names.items():
            if values.fold(name) == values.fold(answer):
                return code
        is_listed = answer in self._declared or answer.casefold() in self._listed_grades
        if not is_listed:
            self._check_present(answer)
        if not self._is_new:
            raise Unusable(f"{quoted(answer)} is not one of {', '.join(categories)}")
        # These may also be the grade "not applicable", so the user decides.
        if answer.casefold() in ("na", "n/a", "n.a.", "?") and not is_listed:
            raise Unusable(f"{quoted(answer)} marks a missing answer")
        if len(categories) == MAX_CATEGORIES:
            raise BadInput(f"a criterion has at most {MAX_CATEGORIES} grades or scores")
        categories.append(answer)
        return len(categories) - 1

    @staticmethod
    def _check_present(answer: str) -> None:
        if vocabulary.is_missing(answer):
            raise Missing(f"{quoted(answer)} marks a missing answer")

    def settle(self) -> str | None:
        """Fix a new criterion's choices, now that all its labels are in, and describe them."""
        if not self._is_new:
            self._check_grade_order()
            return None
        described = self._settle_ties() if self.criterion.compares else self._settle_categories()
        return f"New criterion {self.criterion.name!r}: {described}."

    def _find_grade_order(self, grades: list[str]) -> list[str] | None:
        """Return the first of the user's lists that holds all of `grades`."""
        names = {grade.casefold() for grade in grades}
        orders = self._options.grade_orders
        return next((order for order in orders if names <= set(map(str.casefold, order))), None)

    def _check_grade_order(self) -> None:
        criterion = self.criterion
        if criterion.kind != Criterion.Kind.GRADE:
            return
        order = self._find_grade_order(criterion.categories) or criterion.categories
        if list(map(str.casefold, order)) != list(map(str.casefold, criterion.categories)):
            raise BadInput(
                f"the criterion {criterion.name!r} exists with the grades "
                f"{', '.join(criterion.categories)}, and an import cannot change them. Import "
                "these labels under a new name (--criterion NAME)"
            )

    def _infer_grade_order(self, grades: list[str]) -> list[str]:
        if not grades:
            raise BadInput(f"none of the answers on {self.criterion.name!r} is usable")
        if order := vocabulary.order_grades(grades):
            return order
        raise BadInput(
            f"the order of the grades on {self.criterion.name!r} is unknown: "
            f"{', '.join(map(quoted, grades))}. List all of its grades from best to worst; the "
            "first counts as a pass (--grades BEST,...,WORST)"
        )

    def _settle_ties(self) -> str:
        votes = self._votes.total() - self._votes[Choice.INVALID]
        reason = ""
        if self._ties is None and votes >= VOTES_TO_RULE_OUT_TIES:
            self.criterion.ties = bool(self._votes[Choice.TIE])
            if not self.criterion.ties:
                reason = f" (no tie among {votes:,} human or gold votes; --ties allows one)"
        names = self.criterion.choice_names
        return ", ".join(names[code] for code in self.criterion.offered) + reason

    def _settle_categories(self) -> str:
        criterion, met = self.criterion, list(self.criterion.categories)
        if met and (order := self._find_grade_order(met)):
            criterion.categories = order
        elif met and all(re.fullmatch(r"0|-?[1-9]\d{0,5}", name) for name in met):
            points = range(min(map(int, met)), max(map(int, met)) + 1)
            if len(points) > MAX_CATEGORIES:
                raise BadInput(
                    f"the scores of {criterion.name!r} run from {points[0]} to {points[-1]}, "
                    f"and a scale has at most {MAX_CATEGORIES} points"
                )
            criterion.kind, criterion.categories = Criterion.Kind.SCORE, list(map(str, points))
        elif not self._declared and 2 * sum(name.lstrip("-")[:1].isdigit() for name in met) > len(
            met
        ):
            odd = next(name for name in met if not re.fullmatch(r"0|-?[1-9]\d{0,5}", name))
            raise BadInput(
                f"the answers on {criterion.name!r} look like a scale, but {quoted(odd)} is "
                "no whole number. Say what it means (--answer OLD=NEW), or make the criterion first"
            )
        elif not self._declared:
            criterion.categories = self._infer_grade_order(met)
        # Codes were handed out in order of appearance.
        codes = {name.casefold(): code for code, name in enumerate(criterion.categories)}
        moves = [When(choice=old, then=codes[name.casefold()]) for old, name in enumerate(met)]
        for labels in stretches(criterion.labels.filter(study=criterion.study_id)):
            labels.update(choice=Case(*moves, default=F("choice") + 0))
        description = f"{criterion.kind}s {', '.join(criterion.categories)}"
        if criterion.kind == Criterion.Kind.GRADE:
            description += f", of which {criterion.categories[0]!r} counts as a pass"
        return description
