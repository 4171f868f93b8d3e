"""What Prolific and CloudResearch Connect send, and what they expect back."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

from django.conf import settings
from django.utils.translation import gettext as _
lazy import jwt

from annotation.models import Invitation
from studies.errors import Refusal

Entry = Invitation.Entry
# The query parameters that hold the ids of the participant, the submission and the study.
_PARAMETERS: dict[str, tuple[str, str, str]] = {
    Entry.PROLIFIC: ("PROLIFIC_PID", "SESSION_ID", "STUDY_ID"),
    Entry.CONNECT: ("participantId", "assignmentId", "projectId"),
}
# No leading sign and no comma, so an id is safe in a spreadsheet and in a payment list.
_ID = re.compile(r"[A-Za-z0-9][\w.@-]{0,99}", re.ASCII)
_ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?([/?][!-~]*)?", re.ASCII)


class Arrival(NamedTuple):
    identity: str
    submission: str = ""
    platform_study: str = ""


class WayBack(NamedTuple):
    code: str
    url: str


def id_parameter(invitation: Invitation) -> str:
    return invitation.id_parameter or _PARAMETERS[invitation.entry][0]


def entry_url(invitation: Invitation) -> str:
    """What the researcher hands out. Prolific fills its placeholders in; Connect adds its own."""
    if invitation.entry != Entry.PROLIFIC:
        return invitation.url
    names = {
        id_parameter(invitation): "PROLIFIC_PID",
        "STUDY_ID": "STUDY_ID",
        "SESSION_ID": "SESSION_ID",
    }
    return f"{invitation.url}?" + "&".join(
        f"{ours}={{{{%{theirs}%}}}}" for ours, theirs in names.items()
    )


def check_settings(invitation: Invitation) -> None:
    for given in (invitation.completed, invitation.screened_out, invitation.no_work):
        if given and not (_ID.fullmatch(given) or _ADDRESS.fullmatch(given)):
            raise Refusal(f"{given!r} is neither a completion code nor a web address.")
    done = way_back(invitation, invitation.completed)
    for other in filter(None, (invitation.screened_out, invitation.no_work)):
        if any(
            mine and mine == theirs
            for mine, theirs in zip(done, way_back(invitation, other), strict=True)
        ):
            raise Refusal("People who did no work need another code than those who finished.")
    if invitation.on_platform and invitation.is_open and not invitation.completed:
        raise Refusal("Give the completion code first, or nobody could be paid.")
    if invitation.signed and invitation.entry != Entry.PROLIFIC:
        raise Refusal("Signed links are for Prolific only.")


def way_back(invitation: Invitation, given: str) -> WayBack:
    if _ADDRESS.fullmatch(given):
        parts = urlsplit(given)
        in_path = re.search(r"/project/(\w+)/complete", parts.path)
        return WayBack(parse_qs(parts.query).get("cc", [in_path[1] if in_path else ""])[0], given)
    if given and invitation.entry == Entry.PROLIFIC:
        return WayBack(
            given, "https://app.prolific.com/submissions/complete?" + urlencode({"cc": given})
        )
    return WayBack(given, "")


def is_valid_id(value: str) -> bool:
    return bool(_ID.fullmatch(value))


def parse_arrival(invitation: Invitation, query: Mapping[str, str]) -> Arrival:
    """The ids in `query`, unverified. An id that is missing or malformed is blank."""
    names = (id_parameter(invitation), *_PARAMETERS[invitation.entry][1:])
    return Arrival(*(_clean_id(query.get(name, "")) for name in names))


def _clean_id(value: object) -> str:
    text = str(value).strip()
    return text if is_valid_id(text) else ""


def arrival(invitation: Invitation, query: Mapping[str, str]) -> Arrival:
    parsed = parse_arrival(invitation, query)
    if invitation.signed:
        parsed = _verify_arrival(invitation, query.get("prolific_token", ""), parsed)
    if not parsed.identity:
        raise Refusal(_("The link did not say who you are."))
    return parsed


@cache
def _keys(url: str) -> jwt.PyJWKClient:
    return jwt.PyJWKClient(url, lifespan=24 * 3600, timeout=10)


def _verify_arrival(invitation: Invitation, token: str, parsed: Arrival) -> Arrival:
    """The signed submission and study ids replace those that `parsed` took from the query."""
    try:
        claims = jwt.decode(
            token,
            _keys(settings.PROLIFIC_KEYS_URL).get_signing_key_from_jwt(token),
            ["RS256"],
            {"require": ["exp", "aud", "sub"], "verify_aud": False},
            issuer="https://www.prolific.com",
            leeway=30,
        )
    except jwt.PyJWKClientConnectionError:
        raise Refusal(
            _("Prolific cannot be reached to check your link. Try again in a minute.")
        ) from None
    except jwt.PyJWTError:
        claims = {}
    audiences, signed = claims.get("aud", []), claims.get("prolific", {})
    # Prolific does not say whether the audience includes the query, so it may or may not.
    ours = any(
        str(one).partition("?")[0] == invitation.url
        for one in ([audiences] if isinstance(audiences, str) else audiences)
    )
    if not ours or parsed.identity not in (
        signed.get(id_parameter(invitation)),
        signed.get("PROLIFIC_PID"),
    ):
        raise Refusal(
            _("This link has expired or was changed. Open the study from Prolific again.")
        )
    platform_study = _clean_id(signed.get("STUDY_ID", parsed.platform_study))
    return Arrival(parsed.identity, _clean_id(claims["sub"]), platform_study)
