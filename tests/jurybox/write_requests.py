"""A valid body for every button of every page, and for every write operation of the API.

`test_access` proves each body valid, and fails for a route or a button that has none here.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from django.core.files.uploadedfile import SimpleUploadedFile

from annotation import exclusion, invitations
from annotation.models import Annotator
from improving import cards
from judging.judges import JudgeSpec, add_judge
from judging.models import Call, Judge, Run
from judging.protocols.base import InvalidCause
from judging.runs import cancel_run, resume_run
from studies import accounts, teams
from studies.models import Criterion, Rater, Role, Study, User
from tests.support.factories import load, noisy_labels, pairs
from tests.support.full_study import SUBMISSION_ID, WORKER_ID

EDITOR, OWNER = Role.EDITOR, Role.OWNER
ANY_USER, ADMINISTRATOR = 0, Role.OWNER + 1
PAGE, API = "studies/<slug:slug>/", "api/v1/studies/<slug:slug>/"
PASSWORD = "three blind judges"


@dataclass
class Scene:
    """The rows that a request can name. `scene["runs"]` is the id that follows `runs/` in a URL."""

    study: Study
    user: User
    ids: dict

    def __getitem__(self, word):
        return self.ids[word]


@dataclass(frozen=True)
class RouteRequest:
    method: str
    route: str
    minimum_role: int
    # A callable value is called with the `Scene`.
    body: dict = field(default_factory=dict)
    # Puts the study in a state that allows the request, and may replace `Scene.ids`.
    prepare: Callable | None = None
    # For a request that stores nothing: text that only a successful response contains.
    expected_text: str | None = None

    def __str__(self):
        return f"{self.method.upper()} {self.route} {list(self.body)[:1]}"


@dataclass(frozen=True)
class IdOf:
    """A body value that stands for the id of a row in `Scene.ids`."""

    word: str

    def __call__(self, scene):
        return scene[self.word]


def file_of(name, content):
    return lambda scene: SimpleUploadedFile(name, content)


def add_colleague(scene, **flags):
    user = User.objects.create(username="colleague", **flags)
    member = scene.study.memberships.create(user=user, role=Role.VIEWER)
    scene.ids |= {"users": user.pk, "members": member.pk}


def add_disabled_colleague(scene):
    add_colleague(scene, is_active=False)


def add_second_administrator(scene):
    add_colleague(scene, is_superuser=True)


def add_own_token(scene):
    scene.ids["tokens"] = accounts.make_token(scene.user)[0].pk


def make_team_code(scene):
    _, url = teams.make_team_link(scene.study, Role.OWNER, accounts.find_user())
    return url.split("/")[-2]


def add_empty_task(scene):
    scene.ids["tasks"] = scene.study.tasks.create(name="empty").pk


def add_unlabelled_item(scene):
    load(scene.study, {"pairs.jsonl": [{"pair": "new", "a": "left", "b": "right"}]})
    scene.ids["data"] = scene.study.items.get(key="new").pk


def cancel_judge_run(scene):
    cancel_run(Run.objects.get(pk=scene["runs"]))


def retire_criterion(scene):
    Criterion.objects.update(retired=True)


def pause_study(scene):
    invitations.pause(scene.study)


def exclude_annotator(scene):
    exclusion.exclude([Rater.objects.get(pk=scene["annotators"])])


def mark_submission_returned(scene):
    scene.study.submissions.update(status="returned")
    Annotator.objects.update(status="returned")


def decide_submission(scene):
    scene.study.submissions.update(decision="pay")


def resume_judge_run(scene):
    resume_run(Run.objects.get(pk=scene["runs"]))


def add_invalid_replies(scene):
    Run.objects.update(state=Run.State.DONE)
    Call.objects.update(
        state=Call.State.ANSWERED, invalid=True, invalid_cause=InvalidCause.NO_VERDICT
    )


def add_judge_version(scene):
    spec = JudgeSpec(Judge.objects.get(pk=scene["judges"]).connection, "another")
    scene.ids["judges"] = add_judge(scene.study, "j", spec).pk


def make_candidate(scene):
    Judge.objects.filter(pk=scene["judges"]).update(candidate=True)


def resume_tuning(scene):
    scene.study.tunings.update(state="running")


def add_tuning_data(scene):
    scene.study.tunings.all().delete()
    cancel_judge_run(scene)
    rows = pairs(60, tasks=2)[12:]
    load(scene.study, {"pairs.jsonl": rows, "labels.jsonl": noisy_labels(rows)})


def add_verdicts(scene):
    Run.objects.update(state=Run.State.DONE)
    judge = Judge.objects.get(pk=scene["judges"])
    scene.study.labels.filter(rater__name="bot").update(rater=judge.rater)


def get_card(scene):
    return json.loads(b"".join(cards.card_file(Judge.objects.get(pk=scene["judges"])).chunks))


def get_card_file(scene):
    return SimpleUploadedFile("card.json", json.dumps(get_card(scene)).encode())


PAIRS_FILE = file_of("more.csv", b"a,b\nleft,right\n")
SUBMISSIONS_FILE = file_of(
    "submissions.csv",
    f"Submission id,Participant id,Status\n{SUBMISSION_ID},{WORKER_ID},APPROVED\n".encode(),
)
CONNECTION = {"name": "other", "protocol": "openai", "url": "http://127.0.0.1:9/v1"}
CRITERION = {"name": "warmth", "kind": "pair", "question": "Which is warmer?"}
WRITER = {"name": "new", "connection": "local", "model": "m"}
JUDGE = WRITER | {"mode": "pairwise", "style": "guideline", "top_score": 10}
RUN = {"judges": ["j@1"], "no_budget": True}
TUNING = {"judge": "j", "criterion": "overall", "no_budget": True, "anyway": True}
RULING = {"pair": "p0", "criterion": "overall", "choice": "a", "reason": "It is right."}
INVITATION = {
    "entry": "open",
    "per_item": 3,
    "quota": 5,
    "qualifying": 0,
    "pass_percent": 70,
    "hourly_pay": 12,
    "fee_percent": 0,
}
IMPORT_OPTIONS = {"per_prompt": 3, "seed": 0}


def post(route, minimum_role, body=None, prepare=None, expected_text=None):
    return RouteRequest("post", route, minimum_role, body or {}, prepare, expected_text)


def put(route, minimum_role, body=None, prepare=None):
    return RouteRequest("put", route, minimum_role, body or {}, prepare)


def patch(route, minimum_role, body, prepare=None):
    return RouteRequest("patch", route, minimum_role, body, prepare)


def delete(route, minimum_role, prepare=None):
    return RouteRequest("delete", route, minimum_role, {}, prepare)


def list_run_buttons(route):
    return [
        post(route, EDITOR, {"pause": IdOf("runs")}, resume_judge_run),
        post(route, EDITOR, {"resume": IdOf("runs")}),
        post(route, EDITOR, {"cancel": IdOf("runs")}),
        post(route, EDITOR, {"change_budget": IdOf("runs"), "no_budget": True}),
    ]


# fmt: off
PAGE_REQUESTS = [
    post("new/", ANY_USER, {"name": "Another", "files": PAIRS_FILE}),
    post("account/", ANY_USER, {"save": "", "password": PASSWORD}),
    post("account/", ANY_USER, {"make": "", "name": "notebook"}),
    post("account/", ANY_USER, {"revoke": IdOf("tokens")}, add_own_token),
    post("people/", ADMINISTRATOR, {"add": "", "username": "colleague"}),
    post("people/", ADMINISTRATOR, {"link": IdOf("users")}),
    post("people/", ADMINISTRATOR, {"disable": IdOf("users")}, add_colleague),
    post("people/", ADMINISTRATOR, {"enable": IdOf("users")}, add_disabled_colleague),
    post("people/", ADMINISTRATOR, {"promote": IdOf("users")}, add_colleague),
    post("people/", ADMINISTRATOR, {"demote": IdOf("users")}, add_second_administrator),
    post("connections/", ADMINISTRATOR, {"save": "", **CONNECTION}),
    post("connections/", ADMINISTRATOR, {"test": IdOf("connections")}),
    post("connections/", ADMINISTRATOR, {"remove": IdOf("connections")}),

    post(PAGE + "data/import/", EDITOR, {"files": PAIRS_FILE}),
    post(PAGE + "data/import/<int:pk>/", EDITOR, {"import": "", **IMPORT_OPTIONS}),
    post(PAGE + "data/import/<int:pk>/", EDITOR, {"check": "", "task": "other", **IMPORT_OPTIONS}),
    post(PAGE + "data/<int:pk>/known-answer/", EDITOR, {"purpose": "check", "q{criteria}": "a"}, add_unlabelled_item),

    post(PAGE + "settings/", EDITOR, {"save": "", "name": "Renamed"}),
    post(PAGE + "settings/", OWNER, {"delete": "", "slug": "study"}),
    post(PAGE + "settings/criteria/", EDITOR, {"add": "style"}),
    post(PAGE + "settings/criteria/", EDITOR, {"remove": IdOf("criteria")}),
    post(PAGE + "settings/criteria/", EDITOR, {"restore": IdOf("criteria")}, retire_criterion),
    post(PAGE + "settings/criteria/new/", EDITOR, CRITERION),
    post(PAGE + "settings/criteria/<int:pk>/", EDITOR, CRITERION),
    post(PAGE + "settings/tasks/", EDITOR, {"save": IdOf("tasks"), "name": "renamed"}),
    post(PAGE + "settings/tasks/", EDITOR, {"remove": IdOf("tasks")}, add_empty_task),
    post(PAGE + "settings/tasks/models/new/", EDITOR, {"name": "large"}),
    post(PAGE + "settings/tasks/models/<int:pk>/", EDITOR, {"name": "large"}),
    post(PAGE + "settings/team/", OWNER, {"invite": "", "role": "owner"}),
    post(PAGE + "settings/team/", OWNER, {"withdraw": IdOf("team-links")}),
    post(PAGE + "settings/team/", OWNER, {"change": IdOf("members"), "role": "owner"}, add_colleague),
    post(PAGE + "settings/team/", OWNER, {"remove": IdOf("members")}, add_colleague),

    post(PAGE + "annotators/", EDITOR, {"pause": ""}),
    post(PAGE + "annotators/", EDITOR, {"open": ""}, pause_study),
    post(PAGE + "annotators/me/", EDITOR),
    post(PAGE + "annotators/setup/", EDITOR, {"save": "", **INVITATION}),
    post(PAGE + "annotators/setup/", EDITOR, {"links": "", "names": "Ann", **INVITATION}),
    post(PAGE + "annotators/people/", OWNER, {"worker": WORKER_ID}, expected_text="1 person"),
    post(PAGE + "annotators/preview/", EDITOR, {"start": ""}, expected_text="step=Item"),
    post(PAGE + "annotators/payments/", OWNER, {"upload": "", "file": SUBMISSIONS_FILE}, mark_submission_returned),
    post(PAGE + "annotators/payments/", OWNER, {"hold_out": ""}, mark_submission_returned),
    post(PAGE + "annotators/payments/", OWNER, {"pay": IdOf("submissions")}),
    post(PAGE + "annotators/payments/", OWNER, {"do_not_pay": IdOf("submissions")}),
    post(PAGE + "annotators/payments/", OWNER, {"undecide": IdOf("submissions")}, decide_submission),
    post(PAGE + "annotators/people/<int:pk>/", EDITOR, {"exclude": ""}),
    post(PAGE + "annotators/people/<int:pk>/", EDITOR, {"include": ""}, exclude_annotator),
    post(PAGE + "annotators/people/<int:pk>/", OWNER, {"erase": ""}),

    *list_run_buttons(PAGE + "judges/"),
    *list_run_buttons(PAGE + "judges/<int:pk>/"),
    post(PAGE + "judges/<int:pk>/", EDITOR, {"reread": "", "reply_format": "brackets"}),
    post(PAGE + "judges/<int:pk>/", EDITOR, {"retry": "", "no_budget": True}, add_invalid_replies),
    post(PAGE + "judges/<int:pk>/", EDITOR, {"delete": ""}),
    post(PAGE + "judges/new/", EDITOR, {"save": "", **JUDGE}),
    post(PAGE + "judges/new/", EDITOR, {"render": "", **JUDGE}, expected_text="Left answer"),
    post(PAGE + "judges/writers/new/", EDITOR, {"save": "", **WRITER}),
    post(PAGE + "judges/writers/new/", EDITOR, {"render": "", **WRITER}, expected_text="Question "),
    post(PAGE + "judges/rules/new/", EDITOR, {"name": "long", "rule": "longer"}),
    post(PAGE + "judges/runs/new/", EDITOR, {"start": "", **RUN}),
    post(PAGE + "judges/runs/new/", EDITOR, {"try": "", **RUN}, cancel_judge_run),
    post(PAGE + "judges/runs/new/", EDITOR, {"estimate": "", **RUN}, expected_text="tokens"),
    post(PAGE + "judges/cards/new/", EDITOR, {"card": get_card_file, "connection": "local", "name": "copy"}),
    post(PAGE + "judges/<int:pk>/history/", EDITOR, {"recheck": "", "no_budget": True}, add_verdicts),

    post(PAGE + "improve/", EDITOR, {"size": 3}),
    post(PAGE + "improve/", EDITOR, {"crowd": "", "size": 3}),
    post(PAGE + "improve/tunings/", EDITOR, {"start": "", **TUNING}, add_tuning_data),
    post(PAGE + "improve/tunings/", EDITOR, {"estimate": "", **TUNING}, add_tuning_data, expected_text="split"),
    post(PAGE + "improve/tunings/<int:pk>/", EDITOR, {"pause": ""}, resume_tuning),
    post(PAGE + "improve/tunings/<int:pk>/", EDITOR, {"resume": "", "no_budget": True}),
    post(PAGE + "improve/tunings/<int:pk>/", EDITOR, {"cancel": ""}),
    post(PAGE + "improve/tunings/<int:pk>/", EDITOR, {"adopt": IdOf("judges")}, make_candidate),
    post(PAGE + "improve/adjudicate/", EDITOR, RULING),
    post(PAGE + "improve/adjudicate/", EDITOR, {"withdraw": "", "pair": lambda scene: scene.study.items.last().key, "shown_ruling": lambda scene: scene["rulings"]}),
]

API_REQUESTS = [
    post("api/v1/me/teams/", ANY_USER, {"code": make_team_code}),
    put("api/v1/me/password/", ANY_USER, {"password": PASSWORD}),
    post("api/v1/me/tokens/", ANY_USER, {"name": "notebook"}),
    delete("api/v1/me/tokens/<int:id>/", ANY_USER, add_own_token),
    post("api/v1/users/", ADMINISTRATOR, {"username": "colleague"}),
    patch("api/v1/users/<int:id>/", ADMINISTRATOR, {"administrator": True}, add_colleague),
    post("api/v1/users/<int:id>/sign-in-links/", ADMINISTRATOR),
    post("api/v1/connections/", ADMINISTRATOR, CONNECTION),
    patch("api/v1/connections/<int:id>/", ADMINISTRATOR, {"name": "renamed"}),
    delete("api/v1/connections/<int:id>/", ADMINISTRATOR),
    post("api/v1/connections/<int:id>/test/", ADMINISTRATOR),

    post("api/v1/studies/", ANY_USER, {"slug": "another"}),
    patch(API, EDITOR, {"name": "Renamed"}),
    delete(API, OWNER),
    post(API + "tasks/", EDITOR, {"name": "new"}),
    patch(API + "tasks/<int:id>/", EDITOR, {"name": "renamed"}),
    delete(API + "tasks/<int:id>/", EDITOR, add_empty_task),
    post(API + "models/", EDITOR, {"name": "large"}),
    patch(API + "models/<int:id>/", EDITOR, {"family": "acme"}),
    post(API + "criteria/", EDITOR, CRITERION),
    patch(API + "criteria/<int:id>/", EDITOR, {"question": "Which is warmer?"}),
    delete(API + "criteria/<int:id>/", EDITOR),
    post(API + "imports/", EDITOR, {"file": PAIRS_FILE}),
    post(API + "imports/<int:id>/", EDITOR, {"dry_run": False}),
    put(API + "members/<int:id>/", OWNER, {"role": "owner"}, add_colleague),
    delete(API + "members/<int:id>/", OWNER, add_colleague),
    post(API + "team-links/", OWNER, {"role": "owner"}),
    delete(API + "team-links/<int:id>/", OWNER),

    put(API + "invitation/", EDITOR, {"per_item": 3}),
    post(API + "personal-links/", EDITOR, {"names": ["Ann"]}),
    put(API + "known-answers/", EDITOR, {"pair": "new", "purpose": "check", "answers": {"overall": "a"}}, add_unlabelled_item),
    put(API + "annotators/<int:id>/exclusion/", EDITOR),
    delete(API + "annotators/<int:id>/exclusion/", EDITOR, exclude_annotator),
    delete(API + "annotators/<int:id>/identity/", OWNER),
    post(API + "submissions/", OWNER, {"file": SUBMISSIONS_FILE}, mark_submission_returned),
    put(API + "payments/submissions/<int:id>/", OWNER, {"decision": "pay"}),
    post(API + "submissions/hold-out/", OWNER, {}, mark_submission_returned),

    post(API + "judges/", EDITOR, JUDGE),
    post(API + "judges/render/", EDITOR, JUDGE, expected_text="Left answer"),
    delete(API + "judges/<int:id>/", EDITOR),
    post(API + "judges/<int:id>/reread/", EDITOR, {"reply_format": "brackets"}),
    post(API + "judges/<int:id>/retry/", EDITOR, {"no_budget": True}, add_invalid_replies),
    post(API + "judges/<int:id>/adopt/", EDITOR, {}, make_candidate),
    post(API + "judges/<int:id>/drift/", EDITOR, {"no_budget": True}, add_verdicts),
    post(API + "runs/", EDITOR, RUN),
    post(API + "runs/estimate/", EDITOR, RUN, expected_text='"calls"'),
    post(API + "runs/<int:id>/pause/", EDITOR, {}, resume_judge_run),
    post(API + "runs/<int:id>/resume/", EDITOR),
    post(API + "runs/<int:id>/cancel/", EDITOR),

    post(API + "sample/", EDITOR, {"size": 3}),
    post(API + "tunings/", EDITOR, TUNING, add_tuning_data),
    post(API + "tunings/plan/", EDITOR, {"judge": "j"}, add_tuning_data, expected_text='"too_small"'),
    post(API + "tunings/<int:id>/resume/", EDITOR, {"no_budget": True}),
    post(API + "tunings/<int:id>/cancel/", EDITOR),
    post(API + "cards/", EDITOR, {"card": get_card, "connection": "local", "name": "copy"}),
    post(API + "rulings/", EDITOR, RULING),
    delete(API + "rulings/<int:id>/", EDITOR),
]
# fmt: on

WRITE_REQUESTS = PAGE_REQUESTS + API_REQUESTS

# Pages that have no form to post. `test_access` checks that a POST to them stores nothing.
READ_ONLY_PAGES = {
    "",
    PAGE,
    PAGE + "data/",
    PAGE + "data/<int:pk>/",
    PAGE + "data/export/",
    PAGE + "judges/<int:pk>/card.json",
    PAGE + "results/",
    PAGE + "results/agreement/",
    PAGE + "results/agreement/cell/",
    PAGE + "results/biases/",
    PAGE + "results/disagreements/",
    PAGE + "results/leaderboard/",
    PAGE + "results/method/",
    PAGE + "results/report.html",
    PAGE + "results/tables/<slug:key>.<slug:format>",
    PAGE + "settings/audit/",
}
