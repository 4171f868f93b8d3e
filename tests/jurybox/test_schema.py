"""The API does what its schema says, whatever it is sent."""

import subprocess

from django.core.management import call_command

from tests.support.factories import noisy_labels, pairs, write
from tests.support.site import BIN


def test_the_schema_is_valid_and_nothing_in_it_is_guessed(tmp_path):
    file = tmp_path / "schema.yaml"
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", file)
    assert "/api/v1/studies/{slug}/labels/" in file.read_text()


def test_schemathesis_finds_no_server_error(site, tmp_path):
    rows = pairs(12, tasks=2)
    site.run(
        "import",
        "study",
        write(tmp_path / "p.jsonl", rows),
        write(tmp_path / "l.csv", noisy_labels(rows)),
    )
    site.run("invite", "study")
    site.run("token")
    site.serve()
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.slug" = "study"\n"path.id" = 1\n'
    )
    command = [
        *(
            BIN / "schemathesis",
            "run",
            f"{site.url}/api/schema/?format=json",
            "--seed=1",
            "--max-examples=8",
        ),
        f"--header=Authorization: Bearer {site.run('token')}",
        "--checks=not_a_server_error,response_schema_conformance,content_type_conformance",
        "--phases=fuzzing",
        "--suppress-health-check=all",
        # These would end the test early, slow it down, or let a made-up address be called.
        "--exclude-operation-id-regex=^(delete_study|connect|set_password)$",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + site.log.read_text()[-3000:]
