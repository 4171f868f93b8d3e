"""The administrator's page of model servers."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render

from judging import connections
from judging.models import Connection
from judging.protocols.base import TOKEN_LIMIT_FIELDS
from judging.schemas import ConnectionValues
from studies.access import StudyRequest, require_administrator
from studies.plurals import format_count
from studies.schemas import checked
from studies.views.errors import refusals_on
from studies.views.forms import picked, posted, press


class ConnectionForm(forms.Form):
    name = forms.CharField()
    protocol = forms.ChoiceField(
        choices=[
            ("openai", "OpenAI-compatible"),
            ("anthropic", "Anthropic"),
            ("ollama", "Ollama’s own"),
        ]
    )
    url = forms.CharField(
        label="Base URL", help_text="Such as https://api.openai.com/v1 or http://127.0.0.1:11434"
    )
    api_version = forms.CharField(label="Anthropic’s API version", required=False)
    token_limit_field = forms.ChoiceField(
        choices=[("", "By the host name"), *((field, field) for field in TOKEN_LIMIT_FIELDS)],
        required=False,
        help_text="For OpenAI-compatible servers. OpenAI, Azure and gateways to them need "
        "max_completion_tokens, and most others max_tokens.",
    )
    key = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Stored encrypted, and never shown again.",
    )
    key_env = forms.CharField(label="Or its environment variable", required=False)
    at_once = forms.IntegerField(label="Most calls at once", required=False)
    per_minute = forms.IntegerField(label="Most calls a minute", required=False)
    cap = forms.FloatField(
        label="Cap on spending, in $",
        required=False,
        help_text="At the prices that judges are given.",
    )


@login_required
def connections_page(request: StudyRequest) -> HttpResponse:
    require_administrator(request.user)
    stored = Connection.objects.all()

    def test_connection(pk: str) -> str:
        model_names = connections.list_models(picked(stored, pk))
        return f"It answers, and lists {format_count(len(model_names), 'model')}."

    def remove_connection(pk: str) -> str:
        connection = picked(stored, pk)
        connections.disconnect(connection)
        return f"Removed the connection {connection.name}."

    buttons = {"test": test_connection, "remove": remove_connection}
    if done := press(request, buttons):
        return done
    editing = picked(stored, request.GET["edit"]) if "edit" in request.GET else None
    form = ConnectionForm(posted(request, "save"), initial=vars(editing) if editing else {})
    if form.is_valid():
        with refusals_on(form):
            values = checked(ConnectionValues(), form.cleaned_data)
            if editing:
                saved = connections.update_connection(editing, **values)
            else:
                saved = connections.add_connection(**values)
            messages.success(request, f"Saved the connection {saved.name}.")
            return redirect("connections")
    return render(
        request,
        "judging/connections.html",
        {"form": form, "connections": stored, "editing": editing},
    )
