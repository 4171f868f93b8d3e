"""The invariant that pay lists account for every submission."""

from collections import Counter

from annotation import payments
from annotation.payments import Action


def assert_pay_accounts_for_everyone(study, arrivals):
    """`arrivals` has the (participant id, submission id) of everyone who has not declined or been erased."""
    entries = payments.list_entries(study)
    listed = Counter(
        (entry.submission.participant, entry.submission.external_id) for entry in entries
    )
    assert listed == Counter(set(arrivals))

    for platform_study, group in payments.group_by_platform_study(entries).items():
        expected = {
            entry.submission.participant for entry in group if entry.action == Action.APPROVE
        }
        lines = payments.approval_list(study, platform_study)
        assert sorted(line.strip() for line in lines) == sorted(expected)

    approved = [
        entry.submission
        for entry in entries
        if entry.action == Action.APPROVE and not entry.submission.decision
    ]
    assert len({submission.participant for submission in approved}) == len(approved)
    for submission in approved:
        assert submission.annotator.turns.exists(), f"{submission.participant} saw no item"
        assert submission.annotator.ending not in ("screened_out", "declined")

    answered = Counter()
    for entry in entries:
        answered[entry.submission.annotator] += entry.answered
    assert all(annotator.answered == count for annotator, count in answered.items() if annotator)
