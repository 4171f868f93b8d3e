"""How the API reads and writes JSON, and the one shape of its errors."""

from typing import Any

import orjson
from django.http import Http404
from rest_framework import exceptions, parsers, renderers
from rest_framework.response import Response

from studies.errors import Busy, Refusal
from studies.schemas import sentences


class JSONParser(parsers.BaseParser):
    """orjson refuses NaN, half characters and endless nesting, where json does not."""

    media_type = "application/json"

    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            return orjson.loads(stream.read())
        except orjson.JSONDecodeError as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}") from None


class JSONRenderer(renderers.BaseRenderer):
    media_type, format, charset = "application/json", "json", None

    def render(
        self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None
    ) -> bytes:
        return b"" if data is None else orjson.dumps(data, default=str)


def handle_exception(error: Exception, context: Any) -> Response | None:
    """Every error has one shape: {"detail": "what went wrong"}."""
    from rest_framework.views import exception_handler

    if isinstance(error, Busy):
        return Response({"detail": str(error)}, 503, headers={"Retry-After": "2"})
    if isinstance(error, Refusal):
        return Response({"detail": str(error)}, 400)
    if isinstance(error, exceptions.ValidationError):
        return Response({"detail": " ".join(sentences(error.detail))}, 400)
    if isinstance(error, Http404) and not error.args:
        error = exceptions.NotFound()
    return exception_handler(error, context)
