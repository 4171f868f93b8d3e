from django.apps import AppConfig
from django.db.models.signals import post_save

from studies import signals


class AnnotationConfig(AppConfig):
    name = "annotation"

    def ready(self) -> None:
        from annotation import criterion_changes, votes
        from annotation.invitations import follow_settings, follow_study

        signals.criteria_changed.connect(criterion_changes.check_qualification)
        signals.criterion_usage_requested.connect(criterion_changes.has_open_turns)
        signals.incomplete_answer_count_requested.connect(votes.count_incomplete_votes)
        signals.criteria_warnings_requested.connect(criterion_changes.list_warnings)
        signals.work_changed.connect(criterion_changes.reopen_seats)
        signals.work_changed.connect(follow_study)
        post_save.connect(follow_settings, sender="studies.Study")
