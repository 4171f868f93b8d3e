"""What a model is asked: the same texts and wording that annotators see, and no more."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from judging import sandbox
from judging.models import Judge
from judging.protocols.base import Question, Reply
from judging.replies import REPLY_FORMATS, read_reply
from judging.replies.base import Asked, Reading
from studies.models import Criterion, Prompt, Response

Turns = list[dict[str, str]]


def transcript(turns: Turns) -> str:
    if len(turns) == 1:
        return turns[0]["content"]
    return "\n\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in turns)


def fence_for(texts: Iterable[str]) -> str:
    """A text cannot hold its own hash, so it cannot close a tag that ends in this."""
    return hashlib.sha256("\0".join(sorted(texts)).encode()).hexdigest()[:12]


def _numbered(texts: list[str]) -> str:
    return (
        texts[0]
        if len(texts) == 1
        else "\n\n".join(f"Question q{n}: {text}" for n, text in enumerate(texts, 1))
    )


@dataclass
class Brief:
    """What all the calls that ask a judge these criteria have in common."""

    judge: Judge
    criteria: Sequence[Criterion]

    @cached_property
    def asked(self) -> list[Asked]:
        if self.judge.mode == Judge.Mode.SCORE:
            points = {point: str(point) for point in range(1, self.judge.top_score + 1)}
            return [Asked("score", points)] * len(self.criteria)
        return [
            Asked(
                "pair" if one.compares else "grade",
                {code: one.choice_names[code] for code in one.offered},
            )
            for one in self.criteria
        ]

    @cached_property
    def schema(self) -> dict[str, Any] | None:
        return REPLY_FORMATS[self.judge.reply_format].schema(self.asked, self.judge.reasons)

    @cached_property
    def wording(self) -> dict[str, str]:
        questions = [one.question for one in self.criteria]
        if self.judge.mode == Judge.Mode.SCORE:
            alone = (
                "This response will be compared with others on the question “{}” Score it on "
                "that alone."
            )
            questions = list(map(alone.format, questions))
        guidelines = [
            "\n\n".join(filter(None, [one.guideline, self.judge.advice.get(one.name)]))
            for one in self.criteria
        ]
        whole = [
            f"{question}\n{guideline}".strip()
            for question, guideline in zip(questions, guidelines, strict=True)
        ]
        reply_format = REPLY_FORMATS[self.judge.reply_format]
        return {
            "criterion": _numbered(whole),
            "question": _numbered(questions),
            "guideline": _numbered(guidelines),
            "reply_instruction": reply_format.instruction(self.asked, self.judge.reasons),
        }


@dataclass
class Case:
    """What one call is about."""

    brief: Brief
    prompt: Prompt
    # In the order in which they are shown.
    responses: Sequence[Response]

    @cached_property
    def shown(self) -> list[str]:
        return [transcript(response.turns) for response in self.responses]

    def question(self, unclear: str | None = None) -> Question:
        """`unclear` is an earlier reply, after which the bare verdict is asked for."""
        brief, judge = self.brief, self.brief.judge
        parameters = judge.parameters | (
            {} if judge.temperature is None else {"temperature": judge.temperature}
        )
        if judge.mode == Judge.Mode.GENERATE:
            messages = [
                *self.prompt.history,
                {"role": "user", "content": self._render(self.prompt.text)},
            ]
            return Question(judge.model, messages, None, judge.max_tokens, parameters)
        content = self._render(transcript(self.prompt.turns), **brief.wording)
        messages, schema = [{"role": "user", "content": content}], brief.schema
        if unclear is not None:
            reply_format = REPLY_FORMATS[judge.reply_format]
            again = f"Your verdict was not clear. {reply_format.instruction(brief.asked, False)}"
            schema = reply_format.schema(brief.asked, False)
            messages += [
                {"role": "assistant", "content": unclear},
                {"role": "user", "content": again},
            ]
        return Question(judge.model, messages, schema, judge.max_tokens, parameters)

    def read(self, reply: Reply) -> list[Reading]:
        judge, prompt = self.brief.judge, self.prompt
        # Every text of the item that the judge could quote a verdict from.
        texts = [*self.shown, transcript(prompt.turns), prompt.preference, *prompt.references]
        return read_reply(judge.read_as or judge.reply_format, reply, self.brief.asked, texts)

    def _render(self, prompt: str, **wording: Any) -> str:
        judge = self.brief.judge
        texts = {
            "prompt": prompt,
            "preference": self.prompt.preference,
            # A writer must not see the answers.
            "reference": "\n".join(self.prompt.references)
            * (judge.references and bool(self.responses)),
            **dict(
                zip(
                    ("first", "second") if len(self.shown) == 2 else ("response",),
                    self.shown,
                    strict=False,
                )
            ),
        }
        given = dict.fromkeys(sandbox.VARIABLES, "") | texts | wording
        template = judge.template
        rendered = sandbox.compiled(template).render(
            given | {"fence": fence_for(texts.values()), "instructions": judge.instructions}
        )
        if sandbox.variables_in(template) & {"criterion", "guideline"}:
            return rendered
        # The template has no place for a guideline, so what tuning added to it goes first.
        advice = filter(None, (judge.advice.get(one.name) for one in self.brief.criteria))
        return "\n\n".join([*advice, rendered])
