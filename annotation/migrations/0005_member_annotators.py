from django.db import migrations
from django.db.models import Q


def set_usernames(apps, schema_editor):
    """Tie each annotator that "Label some yourself" made to its account.

    Such an annotator has the account's name, and either labels the sample or has no quota. A
    personal link can look the same, so the account must also be, or have been, in the study."""
    Annotator = apps.get_model("annotation", "Annotator")
    AuditEntry = apps.get_model("studies", "AuditEntry")
    User = apps.get_model("studies", "User")
    candidates = Annotator.objects.exclude(personal_code="").filter(Q(on_sample=True) | Q(quota=0))
    for annotator in candidates.select_related("rater"):
        user = User.objects.filter(username=annotator.rater.name).first()
        if user is None:
            continue
        removals = AuditEntry.objects.filter(
            study_number=annotator.invitation_id, action="removed a member", subject=user.username
        )
        is_member = user.is_superuser or user.memberships.filter(study=annotator.invitation_id).exists()
        if annotator.on_sample or is_member or removals.exists():
            annotator.username = user.username
            annotator.save(update_fields=["username"])


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0004_superseded_votes"),
        ("studies", "0002_pending_import"),
    ]

    operations = [migrations.RunPython(set_usernames, migrations.RunPython.noop)]
