"""Reads an installation from outside, in the same way for every version."""

import json
import sqlite3
from contextlib import closing

import psycopg

STUDIES = ("judged", "crowd")


def query_database(site, sql):
    url = site.env["DATABASE_URL"]
    path = site.folder / "home/jurybox.sqlite3"
    with closing(psycopg.connect(url) if url else sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def count_rows(site, tables):
    counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in tables)
    return dict(zip(tables, query_database(site, f"SELECT {counts}")[0], strict=True))


def read_study(api, slug):
    def get(path, **query):
        return api.get(f"studies/{slug}/{path}", params=query).raise_for_status()

    def export_rows(what, **query):
        lines = get("export/", what=what, format="jsonl", **query).content.splitlines()
        return list(map(json.loads, lines))

    contents = {
        "labels": export_rows("labels", all=True, identities=True),
        "counted_labels": export_rows("labels"),
        "pairs": export_rows("pairs", all=True),
        "consensus": export_rows("consensus"),
        "preferences": export_rows("preferences"),
        "battles": export_rows("battles"),
        "rulings": get("rulings/").json(),
        "filled_seats": get("invitation/progress/").json()["seats"]["filled"],
        "kappas": {row["judge"]: row["kappa"]["value"] for row in get("report/").json()["judges"]},
        "replies": {
            f"{judge['name']}@{judge['version']}": sorted(
                reply["reply"] for reply in get(f"judges/{judge['id']}/replies/").json()
            )
            for judge in get("judges/").json()
        },
    }
    if slug == "crowd":
        contents["approvals"] = get("payments/approvals/").text.split()
        contents["bonuses"] = get("payments/bonuses/", each="0.5", per_item="0.1").text.split()
    return contents
