from typing import Any

from django.db import migrations

lazy from judging.invalid_causes import fill_invalid_causes


def fill_causes(apps: Any, schema_editor: Any) -> None:
    calls = apps.get_model("judging", "Call").objects.using(schema_editor.connection.alias)
    if calls.exists():
        fill_invalid_causes(calls)


class Migration(migrations.Migration):
    dependencies = [("judging", "0002_run_totals_and_causes")]

    operations = [migrations.RunPython(fill_causes, migrations.RunPython.noop)]
