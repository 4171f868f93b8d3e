"""What every form shares."""

from collections.abc import Callable, Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Manager, Model, QuerySet
from django.forms.renderers import TemplatesSetting
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from studies.errors import Refusal
from studies.importing.options import assignments

# Each button's name, and the action that takes its value.
type Buttons = Mapping[str, Callable[[str], object]]


class Renderer(TemplatesSetting):
    form_template_name = "_form.html"
    field_template_name = "_field.html"


class Text(forms.CharField):
    """Several lines. Browsers send their ends as CRLF, which would pass for a change of wording."""

    def __init__(self, rows: int = 4, required: bool = False, **options: Any) -> None:
        super().__init__(
            widget=forms.Textarea({"rows": rows}), required=required, strip=False, **options
        )

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Lines(Text):
    """A list, one entry a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).split("\n") if line.strip()]


class Pairs(Lines):
    """A mapping, one `key = value` a line."""

    def prepare_value(self, value: Any) -> Any:
        return (
            "\n".join(f"{key} = {one}" for key, one in value.items())
            if isinstance(value, dict)
            else value
        )

    def clean(self, value: Any) -> dict[str, str]:  # type: ignore[override]
        try:
            return dict(assignments(super().clean(value), "one name = value a line"))
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None


class Files(forms.FileField):
    class widget(forms.FileInput):
        allow_multiple_selected = True

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        one = super().clean
        return [one(file) for file in data] if data else list(filter(None, [one(None)]))


def posted(request: HttpRequest, button: str) -> Any:
    """What a form sent, on a page that has several, each known by its button."""
    return request.POST if button in request.POST else None


def picked[Row: Model](rows: Manager[Row] | QuerySet[Row], written: str) -> Row:
    """The row whose id a button sent."""
    if not (written.isascii() and written.isdigit() and len(written) < 19):
        raise Http404
    return get_object_or_404(rows, pk=written)


def press(request: HttpRequest, buttons: Buttons) -> HttpResponse | None:
    """Do what the pressed button stands for, with its value, and come back to the page.

    An action may return a success message, or a response to send instead of the redirect.
    """
    for name, action in buttons.items():
        if name in request.POST:
            try:
                said = action(request.POST[name])
            except Refusal as refusal:
                messages.error(request, str(refusal))
            else:
                if isinstance(said, HttpResponse):
                    return said
                if isinstance(said, str):
                    messages.success(request, said)
            return redirect(request.get_full_path())
    return None
