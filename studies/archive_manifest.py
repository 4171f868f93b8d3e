"""An archive's `study.json`: the format version, the study's settings and the row counts."""

import zipfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import orjson

from studies import schemas
from studies.errors import Refusal
from studies.formats import limits, values
from studies.importing.options import Source
from studies.models import Study

# Raise this when an archive gains a member: version 1 skips members that it does not know, and
# every version refuses a higher number.
FORMAT = 2
MANIFEST_NAME = "study.json"
# Format 1 does not list its members, but always has these.
_FORMAT_1_TABLES = {
    "studies": "task languagemodel criterion criterion_tasks prompt response item sample drawn "
    "rater label comment",
    "annotation": "invitation consenttext annotator consent seat turn",
    "judging": "judge budget run call score",
    "improving": "tuning",
}
_REQUIRED_MEMBERS = {
    f"{app}_{table}.jsonl" for app, tables in _FORMAT_1_TABLES.items() for table in tables.split()
}


@dataclass(frozen=True)
class Manifest:
    study_id: int
    slug: str
    settings: dict[str, Any]
    # Each team member's role, by user name.
    roles: dict[str, str]
    # By member name. Empty in format 1.
    row_counts: dict[str, int]

    def check_row_count(self, member_name: str, row_count: int) -> None:
        if (expected := self.row_counts.get(member_name, row_count)) != row_count:
            raise ValueError(
                f"the row count is {row_count:,}, but {MANIFEST_NAME} lists {expected:,}"
            )


def build_manifest(study: Study, row_counts: dict[str, int]) -> bytes:
    roles = {
        membership.user.username: membership.get_role_display()
        for membership in study.memberships.select_related("user")
    }
    return orjson.dumps(
        {
            "format": FORMAT,
            "id": study.pk,
            "slug": study.slug,
            "members": roles,
            "study": dict(schemas.StudyValues(study).data),
            "row_counts": row_counts,
        }
    )


def read_manifest(
    archive: zipfile.ZipFile, source: Source, known_members: Collection[str]
) -> Manifest:
    """Return the manifest, after checking the archive's size, format and list of members."""
    names = archive.namelist()
    if MANIFEST_NAME not in names:
        raise Refusal(
            f"{source.name} is not a Jurybox archive, since it has no {MANIFEST_NAME}. If it holds "
            "data files, unzip it and import those."
        )
    limit = limits.expanded_limit(source.path.stat().st_size)
    if (
        sum(member.file_size for member in archive.infolist()) > limit
        or archive.getinfo(MANIFEST_NAME).file_size > limits.ROW_BYTES
    ):
        raise Refusal(f"{source.name} unpacks to more than {limits.size(limit)}, the limit.")
    content = orjson.loads(archive.read(MANIFEST_NAME))
    if content["format"] > FORMAT:
        raise Refusal(f"{source.name} was written by a newer Jurybox. Upgrade this one first.")
    row_counts = dict(content["row_counts"]) if content["format"] > 1 else {}
    if unknown := set(names) - {MANIFEST_NAME, *known_members}:
        raise Refusal(
            f"{source.name} has the unknown member {min(unknown)[:200]!r}, so it cannot be "
            "restored whole. If a newer Jurybox wrote it, upgrade this one first."
        )
    if missing := (_REQUIRED_MEMBERS | row_counts.keys()) - set(names):
        raise ValueError(f"it lacks {', '.join(sorted(missing))}")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"it has {repeated[0]} more than once")
    return Manifest(
        content["id"],
        values.name(content["slug"]),
        schemas.StudyValues().run_validation(content["study"]),
        dict(content["members"]),
        row_counts,
    )
