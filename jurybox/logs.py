"""What the server's log holds, and what it must not."""

import logging
import re

_CODE = re.compile(r"(/(?:annotate|sign-in|join)/)[\w-]+")


class WithoutCodes(logging.Filter):
    """A link's code lets its reader in, and a request's query may hold a worker's id."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = _CODE.sub(r"\1…", record.getMessage()), None
        vars(record).pop("request", None)
        return True


def tell_of_audited_actions() -> None:
    """For the server. A command's user knows what they did."""
    logging.getLogger("studies.audit").setLevel(logging.INFO)
