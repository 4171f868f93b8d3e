import pytest

from judging import results, runs
from judging.connections import connect
from judging.judges import JudgeSpec, add_judge
from judging.planning import Scope
from judging.progress import progress
from judging.worker import work_on_run


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(results, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr("judging.worker._POLL_SECONDS", 0.02)


@pytest.fixture
def new_judge(provider):
    def add(study, name="bot", key_env="", url=None, protocol="openai", limits=None, **spec):
        connection = connect("local", protocol, url or provider.url, key_env, **limits or {})
        return add_judge(study, name, JudgeSpec(connection, "some-model", **spec))

    return add


@pytest.fixture
def run_judge():
    def run(judge, scope=None, **options):
        (started,) = runs.start_runs(
            judge.study, [judge], scope=scope and Scope(**scope), **options
        )
        work_on_run(started.pk)
        return progress(started.pk)

    return run
