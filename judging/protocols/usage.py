"""The tokens that a provider bills for one call."""

from dataclasses import dataclass, replace
from typing import Any

# Multiples of the input price. The long rate is that of Anthropic's one-hour cache.
CACHE_WRITE_RATE, LONG_CACHE_WRITE_RATE = 1.25, 2.0
# Sums of a few counts must still fit a 32-bit database column.
_MAX_COUNT = 2**28


def parse_count(value: Any) -> int | None:
    """Return `value` as a token count. Missing or malformed usage is unknown, not zero."""
    is_number = type(value) in (int, float)
    return int(value) if is_number and 0 <= value <= _MAX_COUNT else None


@dataclass(frozen=True)
class Usage:
    # Including cache reads and writes.
    input_tokens: int | None = None
    # Including thinking.
    output_tokens: int | None = None
    # The part of `input_tokens` that was written to a prompt cache, and the part of that at
    # `LONG_CACHE_WRITE_RATE`.
    cache_write_tokens: int = 0
    long_cache_write_tokens: int = 0
    # Tokens of the provider's total that may be either input or output.
    unattributed_tokens: int = 0
    # The provider left thinking out of its output count, so its token limit may not cover it.
    has_separate_thinking: bool = False

    @property
    def is_complete(self) -> bool:
        """Whether both counts are known. Every prompt has tokens, so 0 input means unreported."""
        return bool(self.input_tokens) and self.output_tokens is not None

    def reconcile(self, total_tokens: int | None) -> Usage:
        """Return counts that add up to at least `total_tokens`.

        Gemini and xAI report thinking only in the total, and bill it as output."""
        output_tokens = self.output_tokens or 0
        excess = (total_tokens or 0) - (self.input_tokens or 0) - output_tokens
        if excess <= 0:
            return self
        if not self.input_tokens:
            return replace(self, unattributed_tokens=excess)
        return replace(self, output_tokens=output_tokens + excess, has_separate_thinking=True)

    def compute_cost(self, price_in: float, price_out: float) -> float:
        """Return the cost of the known tokens, for prices per million tokens.

        Cache reads count at the full input price, because their discount varies by model."""
        weighted_input_tokens = (
            max(self.input_tokens or 0, self.cache_write_tokens)
            + (CACHE_WRITE_RATE - 1) * self.cache_write_tokens
            + (LONG_CACHE_WRITE_RATE - CACHE_WRITE_RATE) * self.long_cache_write_tokens
        )
        return (
            weighted_input_tokens * price_in
            + (self.output_tokens or 0) * price_out
            + self.unattributed_tokens * max(price_in, price_out)
        ) / 1e6
