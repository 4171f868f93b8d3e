from contextvars import ContextVar

from django.dispatch import Signal

# Sent with `study` when items were added, or which of them are asked changed. The sender holds the
# study's lock.
work_changed = Signal()
# Sent with `study` after a criterion was saved or removed. A receiver may refuse the change.
criteria_changed = Signal()
# Sent with `criterion`. A receiver returns True if a label on it can still arrive.
criterion_usage_requested = Signal()
# Sent with `study` and `criteria`. A receiver returns the number of answers that count towards a
# target now, and lack one of `criteria`.
incomplete_answer_count_requested = Signal()
# Sent with `study`. A receiver returns a list of sentences for the Criteria page.
criteria_warnings_requested = Signal()
# True within an import, which sends `work_changed` again once it is committed. Until then a
# receiver does only what must be committed with the change.
work_can_wait: ContextVar[bool] = ContextVar("work_can_wait", default=False)
