"""This app's share of a study. See `studies.parts`."""

from improving.models import FormerRuling, Tuning
from studies.parts import Table

TABLES = [
    # Restoring an archive must never start spending.
    Table(
        Tuning,
        withheld={"waived": bool},
        replaced={"state": {Tuning.State.RUNNING.value: Tuning.State.PAUSED.value}},
    ),
    Table(FormerRuling),
]
