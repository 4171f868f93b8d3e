"""A study with at least one of everything."""

from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.invitations import invite
from annotation.joining import join
from annotation.platforms import Arrival
from improving import rulings
from improving.splits import SPLITS
from judging.connections import connect
from judging.judges import JudgeSpec, add_judge
from judging.runs import pause_run, start_runs
from studies import teams, uploads
from studies.accounts import make_token
from studies.formats.rows import Reading
from studies.importing.options import Options
from studies.models import Role
from tests.support.annotators import answer_one
from tests.support.factories import make_study, noisy_labels, pairs

WORKER_ID, SUBMISSION_ID = "5f" * 12, "a1" * 12


def full_study(owner, url="http://127.0.0.1:9/v1", rows=None, labels=None):
    """The study, and for each word that an id follows in a URL, the id of such a row."""
    rows = rows or pairs(12, tasks=2)
    study = make_study(rows, labels or noisy_labels(rows), owner=owner)
    answer_one(annotator := join(invite(study, 2), Arrival(WORKER_ID, SUBMISSION_ID)))
    connection = connect("local", "openai", url)
    judge = add_judge(study, "j", JudgeSpec(connection, "m"))
    (run,) = start_runs(study, [judge])
    pause_run(run.pk)
    splits = {name: [] for name in SPLITS}
    tuning = study.tunings.create(
        judge="j", version=1, criterion=study.criteria.get(), splits=splits, state="paused"
    )
    file = SimpleUploadedFile("more.csv", b"a,b\nx,y\n")
    upload = uploads.receive(study, owner, [file], Reading(), Options(dry_run=True))
    rows_by_word = {
        "data": study.items.first(),
        "import": upload,
        "imports": upload,
        "criteria": study.criteria.get(),
        "tasks": study.tasks.first(),
        "models": study.language_models.first(),
        "members": study.memberships.get(),
        "team-links": teams.make_team_link(study, Role.VIEWER, owner)[0],
        "tokens": make_token(owner)[0],
        "users": owner,
        "annotators": annotator,
        "people": annotator,
        "submissions": study.submissions.get(),
        "connections": connection,
        "judges": judge,
        "runs": run,
        "tunings": tuning,
        "rulings": rulings.rule(
            study, "expert", rows[-1]["pair"], "overall", "a", "Simulated."
        ).ruling,
    }
    return study, {word: row.pk for word, row in rows_by_word.items()}
