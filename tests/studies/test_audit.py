from annotation import exclusion
from studies.accounts import create_user
from studies.models import AuditEntry, Role
from tests.support.annotators import text_of
from tests.support.full_study import full_study


def test_each_sensitive_action_is_logged_with_who_did_it_and_outlives_the_study(
    api, researcher, owner
):
    study, ids = full_study(owner)
    member = study.memberships.create(user=create_user("colleague"), role=Role.VIEWER)
    base, person = "/api/v1/studies/study/", f"annotators/{ids['annotators']}/"
    api.get(f"{base}export/")
    api.put(f"{base}{person}exclusion/")
    api.delete(f"{base}{person}exclusion/")
    api.get(f"{base}labels/?identities=true")
    researcher.get("/studies/study/data/export/?what=archive")
    api.get(f"{base}payments/approvals/")
    api.put(f"{base}members/{member.pk}/", {"role": "editor"}, format="json")
    api.delete(f"{base}members/{member.pk}/")
    api.delete(f"{base}judges/{ids['judges']}/")
    actions = [
        "excluded an annotator",
        "let an annotator back in",
        *["exported identities"] * 3,
        "gave the role of editor",
        "removed a member",
        "deleted a judge",
    ]
    assert [(one["actor"], one["action"]) for one in api.get(f"{base}audit/").json()] == [
        ("admin", one) for one in actions
    ]
    assert "colleague" in text_of(researcher.get("/studies/study/settings/audit/"))
    api.delete(base)
    assert AuditEntry.objects.count() == len(actions) + 1


def test_erasing_a_person_takes_their_name_out_of_the_log(owner):
    person = full_study(owner)[0].raters.get(name="person0")
    exclusion.exclude([person])
    exclusion.erase(person, with_labels=True)
    assert {one.subject[:7] for one in AuditEntry.objects.all()} == {"erased-"}
