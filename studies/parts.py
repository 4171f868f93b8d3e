"""What each app keeps about a study, so that set-up files, archives and deletion cover it all.

An app takes part by having a module `part` with `TABLES`, and optionally a `SETUP` section and
the hooks that `tell` names.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

from django.apps import apps
from django.db.models import Model, QuerySet
from django.utils.module_loading import module_has_submodule
from rest_framework.serializers import BaseSerializer

from studies.models import Study


@dataclass(frozen=True)
class Table:
    model: type[Model]
    # The lookup that leads from a row to its study.
    path: str = "study"
    # Columns that no archive holds, with what a restored row gets instead.
    withheld: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    # Values that a restored row must never hold, by column, each with what it gets instead.
    replaced: Mapping[str, Mapping[Any, Any]] = field(default_factory=dict)
    # Foreign keys to rows outside the study: the lookup that names one, and how to find it again.
    outside: Mapping[str, tuple[str, Callable[[Any], int]]] = field(default_factory=dict)
    archived: bool = True

    @property
    def name(self) -> str:
        return self.model._meta.db_table

    def rows(self, study: Study) -> QuerySet:
        return self.model._default_manager.filter(**{self.path: study})


@dataclass(frozen=True)
class Section:
    """One top-level key of the set-up file."""

    key: str
    schema: Callable[[], BaseSerializer]
    read: Callable[[Study], Any]
    apply: Callable[[Study, Any], object]
    # Left out of the set-up file of someone who may only read the study.
    secret_keys: tuple[str, ...] = ()


def _modules() -> list[Any]:
    configs = apps.get_app_configs()
    return [
        import_module(f"{app.name}.part")
        for app in configs
        if module_has_submodule(app.module, "part")
    ]


def tables() -> list[Table]:
    """Each after those that it refers to."""
    return [table for module in _modules() for table in module.TABLES]


def sections() -> list[Section]:
    return [module.SETUP for module in _modules() if hasattr(module, "SETUP")]


def tell(hook: Literal["after_restore", "after_undo"], *about: Study) -> None:
    for module in _modules():
        if hasattr(module, hook):
            getattr(module, hook)(*about)
