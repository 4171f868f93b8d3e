"""Counts with their nouns, for messages built in Python. Templates use `pluralize`."""


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return `count` with thousands separators and the matching noun: "1 item", "1,200 items".

    `plural` defaults to `singular` followed by "s".
    """
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"
