"""Every finding, by the page that shows it."""

from analysis.findings import (
    agreement,
    biases,
    capability,
    corrected,
    generators,
    judges,
    leaderboard,
    method,
    panels,
    people,
)
from analysis.findings.base import Finding

SECTIONS: dict[str, list[Finding]] = {
    "agreement": [
        judges.OVERALL,
        agreement.JUDGE_PAIRS,
        agreement.BASELINES,
        generators.BY_GENERATOR,
        generators.BY_PAIRING,
        agreement.COST,
        people.ANNOTATOR_PAIRS,
    ],
    "method": [
        capability.CAPABILITY,
        method.MODES,
        method.CONSISTENCY,
        method.WORDINGS,
        panels.PANELS,
    ],
    "biases": [
        biases.POSITION,
        biases.LENGTH,
        biases.SELF_PREFERENCE,
        biases.LENIENCY,
        biases.DECISIVENESS,
        biases.PROBES,
        biases.SATURATED,
    ],
    "leaderboard": [leaderboard.LEADERBOARD, leaderboard.RANKINGS, corrected.CORRECTED],
    "disagreements": [people.TASTE],
}
FINDINGS = {finding.key: finding for findings in SECTIONS.values() for finding in findings}
