import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from typer.testing import CliRunner

from jurybox.cli import app
from studies.errors import Refusal
from studies.lifecycle import delete_study
from tests.support.taste import outputs, player, study_with_taste


def test_deleting_the_study_ends_the_command_with_a_message(
    transactional_db, provider, monkeypatch
):
    study, _ = study_with_taste(outputs(70), provider.url)
    answer, called, deleted = player(learns=True), threading.Event(), threading.Event()

    def answer_after_deletion(request):
        called.set()
        deleted.wait(30)
        return answer(request)

    def run_command():
        try:
            return CliRunner().invoke(app, ["tune", "study", "j", "--anyway", "--no-budget"])
        finally:
            connection.close()

    provider.answer = answer_after_deletion
    monkeypatch.setattr("jurybox.commands.improving.open_study", lambda slug: study)
    with ThreadPoolExecutor() as executor:
        result = executor.submit(run_command)
        assert called.wait(30)
        delete_study(study)
        deleted.set()
    error = result.result().exception
    assert isinstance(error, Refusal) and "its study was deleted" in str(error)
    assert not [thread for thread in threading.enumerate() if "_run_tuning_thread" in thread.name]
