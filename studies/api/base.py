"""Declaring a REST operation: its path, who may call it, what it takes and what it gives.

One declaration drives the checks and the OpenAPI schema, so the two cannot drift apart.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from django.http import HttpResponseBase
from django.urls import URLPattern, path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.exceptions import PermissionDenied, ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from studies.access import access_study, require_administrator
from studies.locks import PATIENCE_SECONDS
from studies.middleware import takes_files
from studies.models import ApiToken, Role, Study, User

Schema = type[s.Serializer]
STUDY = "studies/<slug:slug>/"
FILE = OpenApiTypes.BINARY


class Error(s.Serializer):
    detail = s.CharField()


@dataclass
class Call:
    """A request that has passed its checks. `study` and `role` are set under `STUDY` only."""

    request: Request
    user: User
    read_only: bool
    query: dict[str, Any] = field(default_factory=dict)
    body: dict[str, Any] = field(default_factory=dict)
    study: Study = field(init=False)
    role: Role = field(init=False)


@dataclass(frozen=True)
class _Operation:
    handler: Callable[..., Any]
    method: str
    # Unless told, a viewer may read and an editor may change.
    needs: Role | None = None
    administrator: bool = False
    during_import: bool = False
    query: Schema = s.Serializer
    body: Schema | None = None
    files: bool = False
    # A list of one schema stands for a list of those objects.
    returns: Any = None
    status: int = 200

    def __call__(self, request: Request, **names: Any) -> HttpResponseBase:
        call = Call(request, cast(User, request.user), cast(ApiToken, request.auth).read_only)
        reads = self.method == "get"
        if "slug" in names:
            needs = self.needs or (Role.VIEWER if reads else Role.EDITOR)
            patience = None if self.during_import else PATIENCE_SECONDS
            call.study, call.role = access_study(call.user, names.pop("slug"), needs, patience)
        if call.read_only and not reads:
            raise PermissionDenied("This token is read-only.")
        if self.administrator:
            require_administrator(call.user)
        call.query = self._query(request)
        if self.body:
            body = self.body(data=request.data, partial=self.method == "patch")
            body.is_valid(raise_exception=True)
            call.body = dict(body.validated_data)
        result = self.handler(call, **names)
        if isinstance(result, HttpResponseBase):
            return result
        if self.returns is None:
            return Response(status=204)
        return Response(self._output({"call": call}).to_representation(result), self.status)

    def _query(self, request: Request) -> dict[str, Any]:
        query = self.query(data=request.query_params.dict())
        # A misspelt filter, silently ignored, would return the wrong labels.
        if unknown := request.query_params.keys() - query.fields.keys():
            known = ", ".join(query.fields) or "none"
            raise ValidationError(
                f"Unknown parameter {min(unknown)!r}. The parameters are {known}."
            )
        query.is_valid(raise_exception=True)
        return query.validated_data

    def _output(self, context: dict[str, Any]) -> s.BaseSerializer:
        many = isinstance(self.returns, list)
        return (self.returns[0] if many else self.returns)(many=many, context=context)

    def as_method(self) -> Callable[..., HttpResponseBase]:
        success: dict[Any, Any] = {204: None}
        if self.returns is FILE:
            success = {(200, "*/*"): FILE}
        elif self.returns:
            success = {self.status: self._output({})}
        role = f"\n\nFor {self.needs.label}s." if self.needs else ""
        summary, _, details = (self.handler.__doc__ or "").partition("\n\n")

        @extend_schema(
            operation_id=self.handler.__name__,
            summary=summary,
            description=" ".join(details.split())
            + role
            + "\n\nFor administrators." * self.administrator,
            tags=[self.handler.__module__.rpartition(".")[2]],
            parameters=[self.query] if self.query().fields else [],
            request=self.body,
            responses=success | dict.fromkeys((400, 401, 403, 404), Error),
        )
        def method(view: APIView, request: Request, **names: Any) -> HttpResponseBase:
            return self(request, **names)

        return method


class _AnyAccept(DefaultContentNegotiation):
    """A download's type is decided by its query, and all else is JSON whatever was asked for."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class Routes:
    def __init__(self) -> None:
        self._operations: dict[str, list[_Operation]] = {}

    def __call__[Handler: Callable[..., Any]](
        self, method: str, route: str, **declared: Any
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self._operations.setdefault(route, []).append(_Operation(handler, method, **declared))
            return handler

        return add

    def patterns(self) -> list[URLPattern]:
        return [path(f"api/v1/{route}", _view(all)) for route, all in self._operations.items()]


def _view(operations: list[_Operation]) -> Callable[..., HttpResponseBase]:
    members: dict[str, Any] = {one.method: one.as_method() for one in operations}
    members |= {"content_negotiation_class": _AnyAccept, "metadata_class": None}
    if not any(one.files for one in operations):
        return type("Resource", (APIView,), members).as_view()  # type: ignore[attr-defined]
    members["parser_classes"] = [MultiPartParser]
    return takes_files(type("Resource", (APIView,), members).as_view())  # type: ignore[attr-defined]
