from django.db import migrations


def copy_submissions(apps, schema_editor):
    """Each crowd worker's one submission was stored on their annotator, without a study id."""
    Annotator = apps.get_model("annotation", "Annotator")
    Submission = apps.get_model("annotation", "Submission")
    Submission.objects.bulk_create(
        Submission(
            study_id=worker.invitation_id,
            annotator=worker,
            external_id=worker.submission,
            status=worker.status,
        )
        for worker in Annotator.objects.exclude(rater__identity="").order_by("pk")
    )


class Migration(migrations.Migration):
    dependencies = [("annotation", "0002_submissions_and_identifiers")]

    operations = [migrations.RunPython(copy_submissions, migrations.RunPython.noop)]
