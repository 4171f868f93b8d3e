"""Why a reply that was delivered and billed yields no verdict."""

from enum import StrEnum, auto


class InvalidCause(StrEnum):
    """The values are stored and published, so they must not change."""

    TOKEN_LIMIT = auto()
    CONTEXT_LIMIT = auto()
    REFUSED = auto()
    FILTERED = auto()
    TOOL_CALL = auto()
    ABNORMAL_FINISH = auto()
    EMPTY = auto()
    UNCLOSED_THINKING = auto()
    OPTION_NOT_OFFERED = auto()
    NO_VERDICT = auto()

    @property
    def label(self) -> str:
        """A lowercase phrase that can follow a count, as in "3 cut off at the token limit"."""
        return _DESCRIPTIONS[self][0]

    @property
    def advice(self) -> str:
        """What the user can do about it, in complete sentences."""
        return _DESCRIPTIONS[self][1]


_DESCRIPTIONS = {
    InvalidCause.TOKEN_LIMIT: (
        "cut off at the token limit",
        "Raise the token limit or lower reasoning_effort. Thinking counts towards the limit.",
    ),
    InvalidCause.CONTEXT_LIMIT: (
        "cut off at the end of the context window",
        "Use a model with a larger context window.",
    ),
    InvalidCause.REFUSED: (
        "refused by the model",
        "Read the refusals. Another prompt or model may accept these items.",
    ),
    InvalidCause.FILTERED: (
        "blocked by the provider's content filter",
        "Change the provider's filter settings, or use another provider for these items.",
    ),
    InvalidCause.TOOL_CALL: (
        "ended in a tool call",
        "Turn off the tools that the server or gateway adds to requests.",
    ),
    InvalidCause.ABNORMAL_FINISH: (
        "not finished normally",
        "The finish reason is in the stored reply. Asking again may help.",
    ),
    InvalidCause.EMPTY: (
        "empty",
        "The model wrote nothing outside its thinking. Ask again, or lower reasoning_effort.",
    ),
    InvalidCause.UNCLOSED_THINKING: (
        "ended while still thinking",
        "Raise the token limit or lower reasoning_effort, and check the server's chat template.",
    ),
    InvalidCause.OPTION_NOT_OFFERED: (
        "with a verdict that the criterion does not offer",
        "List only the criterion's options in the prompt.",
    ),
    InvalidCause.NO_VERDICT: (
        "with no clear verdict",
        "Read a few replies. If they state a verdict in another format, read them again in it.",
    ),
}
