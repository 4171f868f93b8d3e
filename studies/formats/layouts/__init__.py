"""Other tools' formats. Each turns its own rows into rows with Jurybox's columns."""

from studies.formats.layouts import alpaca_eval, arena, argilla, crowd, label_studio, mt_bench, trl
from studies.formats.layouts.base import Layout

# The first that recognises a file reads it, and the plain one recognises all.
LAYOUTS: dict[str, type[Layout]] = {
    "mt-bench": mt_bench.MTBench,
    "arena": arena.Arena,
    "alpaca-eval": alpaca_eval.AlpacaEval,
    "label-studio": label_studio.LabelStudio,
    "argilla": argilla.Argilla,
    "trl": trl.Preferences,
    "crowd": crowd.BatchSheet,
    "plain": Layout,
}
