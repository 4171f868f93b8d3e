"""A new study's guided steps are its ordinary pages, in a row, with `?guide` in the address."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse


def is_on(request: HttpRequest) -> bool:
    return "guide" in request.GET


def go(view: str, *arguments: object, guided: bool = True) -> HttpResponse:
    return redirect(reverse(view, args=arguments) + "?guide" * guided)
