"""Separating a model's answer from the thinking that a server left in its text."""

import re

from judging.replies.json_objects import is_single_object

_TAG_NAME = r"(?i:(?:(?:seed|mm):)?(?:think|thinking|thought))"
_START_MARKER = re.compile(
    # A tag in quotation marks or backticks is mentioned, not used.
    rf"(?<![`\"'“])<{_TAG_NAME}>|<{_TAG_NAME}>(?![`\"'”])|"
    r"\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>|<\|channel>thought|"
    # gpt-oss's channels, with their control tokens and after a server has removed those.
    r"<\|channel\|>\s?(?:analysis|commentary)|\A\s*+(?:assistant)?analysis(?![a-z\s:,.])",
)
_END_MARKER = re.compile(
    rf"</{_TAG_NAME}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>|<channel\|>|"
    r"<\|channel\|>\s?final[^\n]{0,40}?<\|message\|>|assistantfinal"
)
# Every marker contains one of these, which are much faster to search for than the patterns.
_MARKER_PARTS = ("<", "THINK]", "◁", "analysis", "assistantfinal")
_FINAL_CHANNEL_ENDS = ("<|return|>", "<|end|>")


def remove_thinking(text: str) -> str | None:
    """Return the part of `text` after its thinking, or None if the thinking never ends."""
    if not any(part in text for part in _MARKER_PARTS):
        return text
    # Some chat templates supply the start marker themselves, so only the end marker appears.
    end_markers = list(_END_MARKER.finditer(text))
    if not end_markers and not _START_MARKER.search(text):
        return text
    # A marker inside a JSON string is only mentioned by the judge.
    if is_single_object(text):
        return text
    if not end_markers:
        return None
    if is_single_object(answer := text[end_markers[0].end() :]):
        return answer
    answer = text[end_markers[-1].end() :]
    if end_markers[-1][0].startswith("<|channel|>"):
        for token in _FINAL_CHANNEL_ENDS:
            answer = answer.removesuffix(token)
    return None if _START_MARKER.search(answer) else answer
