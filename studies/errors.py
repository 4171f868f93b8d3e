import errno


class Refusal(Exception):
    """Something a user asked for cannot be done. The message tells them why, in their terms."""


class Busy(Refusal):
    def __init__(self) -> None:
        super().__init__("An import is being stored in this study. Try again when it is done.")


def is_disk_full(error: BaseException) -> bool:
    """As the system, SQLite or PostgreSQL says it."""
    cause = error.__cause__
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL"
        or getattr(cause, "sqlstate", None) == "53100"
    )
