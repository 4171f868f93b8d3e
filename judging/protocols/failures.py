"""The outcome of a call that returns no reply."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from judging.protocols.usage import Usage


class Remedy(Enum):
    RETRY = auto()
    GIVE_UP = auto()  # on this call alone
    PAUSE = auto()  # every other call would fail in the same way


class FailureKind(StrEnum):
    """The values are stored as part of `Failure.identity`, so they must not change."""

    AUTHENTICATION = auto()
    PERMISSION = auto()
    OUT_OF_CREDIT = auto()
    NOT_FOUND = auto()
    REDIRECT = auto()
    TOKEN_LIMIT_FIELD = auto()
    BAD_REQUEST = auto()
    RATE_LIMIT = auto()
    OVERLOADED = auto()
    SERVER_ERROR = auto()
    WEB_PAGE = auto()
    UNEXPECTED_RESPONSE = auto()
    UNREACHABLE = auto()
    TIMEOUT = auto()
    CONNECTION_LOST = auto()
    CONTENT_FILTER = auto()
    PROMPT_TOO_LONG = auto()
    RESPONSE_TOO_LARGE = auto()
    UNUSABLE_REPLY = auto()


_ITEM_SPECIFIC_KINDS = {
    FailureKind.CONTENT_FILTER,
    FailureKind.PROMPT_TOO_LONG,
    FailureKind.RESPONSE_TOO_LARGE,
    FailureKind.UNUSABLE_REPLY,
}
_CHECK_URL = (
    "An administrator should check the connection's base URL and protocol, and any proxy or "
    "sign-in page in front of the server."
)
_ADVICE = {
    FailureKind.AUTHENTICATION: "An administrator should enter a valid key for the connection.",
    FailureKind.PERMISSION: "Check that the provider allows this key to use this model.",
    FailureKind.OUT_OF_CREDIT: "Add credit, or raise the spending limit at the provider.",
    FailureKind.NOT_FOUND: "Check the judge's model name and the connection's base URL.",
    FailureKind.REDIRECT: "An administrator should set the connection's base URL to the new one.",
    FailureKind.TOKEN_LIMIT_FIELD: (
        "An administrator should change the connection's token limit field."
    ),
    FailureKind.BAD_REQUEST: (
        "Check the judge's model, parameters and reply format against the provider's message."
    ),
    FailureKind.RATE_LIMIT: (
        "Resume later, or lower the concurrency or the connection's calls per minute."
    ),
    FailureKind.OVERLOADED: "Resume when the provider has recovered.",
    FailureKind.SERVER_ERROR: "Check the provider's status or the server's log, then resume.",
    FailureKind.WEB_PAGE: _CHECK_URL,
    FailureKind.UNEXPECTED_RESPONSE: _CHECK_URL,
    FailureKind.UNREACHABLE: "Check that the server is running at the connection's base URL.",
    FailureKind.TIMEOUT: "Lower the concurrency or the token limit, then resume.",
    FailureKind.CONNECTION_LOST: "Check the network and the server's log, then resume.",
    FailureKind.CONTENT_FILTER: (
        "Change the provider's filter settings, or use another provider for these items."
    ),
    FailureKind.PROMPT_TOO_LONG: (
        "Give the model a larger context window (num_ctx with the ollama protocol), or use "
        "another model. Some servers count the judge's token limit towards the context."
    ),
    FailureKind.RESPONSE_TOO_LARGE: "Set a lower token limit.",
    FailureKind.UNUSABLE_REPLY: "Raise the token limit, or change the prompt.",
}


@dataclass(frozen=True)
class Failure:
    message: str
    remedy: Remedy
    # The delay in seconds that the provider requested before the next call.
    wait: float | None = None
    # Whether the provider may have done the work, and charged for it.
    maybe_billed: bool = False
    # If retries run out, pause instead of giving up: the fault is not this call's.
    pause_at_last: bool = False
    kind: FailureKind = FailureKind.UNUSABLE_REPLY
    status: int | None = None
    # The token counts, if the response reported any. They replace the guess of `maybe_billed`.
    usage: Usage | None = None

    @property
    def identity(self) -> str:
        """Equal for failures with the same cause, such as "bad_request:400". At most 40 bytes."""
        return self.kind.value if self.status is None else f"{self.kind}:{self.status}"

    @property
    def is_item_specific(self) -> bool:
        """Whether the call's own text caused it, so that other calls can still succeed."""
        return self.kind in _ITEM_SPECIFIC_KINDS

    @property
    def advice(self) -> str:
        return _ADVICE[self.kind]

    @property
    def message_with_advice(self) -> str:
        separator = " " if self.message.endswith((".", "!", "?")) else ". "
        return f"{self.message}{separator}{self.advice}"
