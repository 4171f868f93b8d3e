"""Reading a judge's verdict. A reply with no clear one is invalid, and is never taken for a tie."""

import re
from collections.abc import Sequence

from judging.protocols.base import InvalidCause, Reply
from judging.replies.base import Asked, Reading, TextFormat, is_in
from judging.replies.brackets import Brackets
from judging.replies.last_line import Number, Plain
from judging.replies.outputs import Outputs
from judging.replies.structured import Json
from judging.replies.thinking import remove_thinking
from studies.models import Choice

# Control tokens that a server with the wrong chat template leaves at the end of the text.
_END_TOKEN = re.compile(r"(?:<\|\w{1,30}\|>|</s>|<end_of_turn>)\Z")
# The length of `</think>` and of a few characters before it.
_MARKER_CONTEXT_LENGTH = 12
REPLY_FORMATS: dict[str, Json | TextFormat] = {
    "json": Json(),
    "brackets": Brackets(),
    "output": Outputs(),
    "number": Number(),
    "score": Plain(),
    "word": Plain(),
}


def without_thinking(reply: Reply) -> str | None:
    """None if the reply was cut off or refused, or its thinking never ended."""
    return remove_thinking(reply.text) if reply.finished else None


def get_unusable_cause(reply: Reply) -> InvalidCause | None:
    """Return why `reply` has no complete text outside its thinking, or None if it has."""
    return _get_unusable_cause(reply, without_thinking(reply))


def _get_unusable_cause(reply: Reply, answer: str | None) -> InvalidCause | None:
    if not reply.finished:
        return reply.cause or InvalidCause.ABNORMAL_FINISH
    if answer is None:
        return InvalidCause.UNCLOSED_THINKING
    return None if answer.strip() else InvalidCause.EMPTY


def read_reply(
    reply_format: str, reply: Reply, asked: Sequence[Asked], shown: Sequence[str]
) -> list[Reading]:
    answer = without_thinking(reply)
    cause = _get_unusable_cause(reply, answer)
    if answer is None or cause:
        return [Reading(None, reply.text if answer is None else answer, cause)] * len(asked)
    # Responses can contain thinking markers too, and the judge can quote what follows one.
    if answer != reply.text and is_in(reply.text[-len(answer) - _MARKER_CONTEXT_LENGTH :], shown):
        return [Reading(None, reply.text, InvalidCause.NO_VERDICT)] * len(asked)
    verdict_text = _extract_verdict_text(answer)
    readings = []
    for question, reading in zip(
        asked, REPLY_FORMATS[reply_format].read(verdict_text, asked, shown), strict=True
    ):
        if reading.reasoning == verdict_text:
            reading = Reading(reading.value, answer)
        readings.append(_validate_reading(reading, question, answer))
    return readings


def _extract_verdict_text(answer: str) -> str:
    """Return the part of `answer` that can state a verdict."""
    text = _END_TOKEN.sub("", answer.strip())
    # Bedrock wraps thinking in <reasoning>, but prompts also request these tags for the judge's
    # reasons. So their content is kept as the reasoning, and is not searched for a verdict.
    tag = re.match(r"<(reasoning|scratchpad)>", text)
    return text.partition(f"</{tag[1]}>")[2] if tag else text


def _validate_reading(reading: Reading, question: Asked, answer: str) -> Reading:
    if reading.value is None:
        return Reading(None, reading.reasoning, InvalidCause.NO_VERDICT)
    # A judge may tie where people could not, and the analysis then splits its vote.
    is_both_bad = question.kind == "pair" and reading.value == Choice.BOTH_BAD
    if is_both_bad and Choice.BOTH_BAD not in question.options:
        return Reading(None, answer, InvalidCause.OPTION_NOT_OFFERED)
    return reading
