"""Where models are reached, and the keys to them."""

import base64
import hashlib
import math
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils.text import get_text_list

from judging.models import Connection, Judge, Run
from judging.protocols import PROTOCOLS
from judging.protocols.base import Server
from judging.protocols.model_list import fetch_model_names
from judging.signals import connection_changed
from studies import audit
from studies.errors import Refusal

_OUR_SECRETS = ("JURYBOX_SECRET_KEY", "DATABASE_URL", "REDIS_URL", "POSTGRES_PASSWORD")


def _cipher() -> Fernet:
    return Fernet(
        base64.urlsafe_b64encode(hashlib.sha256(f"keys {settings.SECRET_KEY}".encode()).digest())
    )


@transaction.atomic
def connect(name: str, *arguments: Any, **values: Any) -> Connection:
    """Add a connection, or change the one of this name. Takes the arguments of `_save`."""
    connection = Connection.objects.select_for_update().filter(name=name).first()
    return _save(connection or Connection(), name, *arguments, **values)


@transaction.atomic
def add_connection(name: str, **values: Any) -> Connection:
    """Add a connection, and refuse a `name` that is taken."""
    return _save(Connection(), name, **values)


@transaction.atomic
def update_connection(connection: Connection, name: str = "", **values: Any) -> Connection:
    """Change a connection. With a new `name`, it keeps its judges, key and spending."""
    locked = Connection.objects.select_for_update().filter(pk=connection.pk).first()
    if locked is None:
        raise Refusal(f"The connection {connection.name!r} has been removed.")
    return _save(locked, name or locked.name, **values)


def _save(
    connection: Connection,
    name: str,
    protocol: str = "",
    url: str = "",
    key_env: str | None = None,
    key: str = "",
    **limits: Any,
) -> Connection:
    """What is not given stays, but a key only for as long as the server is the same."""
    _check_name(name)
    previous_settings = _get_request_settings(connection)
    protocol, url = protocol or connection.protocol or "openai", _checked_url(url or connection.url)
    moved = urlsplit(connection.url)[:2] != urlsplit(url)[:2]
    key_env = ("" if key or moved else connection.key_env) if key_env is None else key_env
    if protocol not in PROTOCOLS:
        raise Refusal(f"There is no protocol {protocol!r}. Choose from {', '.join(PROTOCOLS)}.")
    # The value is not echoed: the usual mistake is to paste the key itself.
    if key_env and (
        not re.fullmatch(r"[A-Za-z_]\w{0,199}", key_env, re.ASCII) or key_env in _OUR_SECRETS
    ):
        raise Refusal("Give the name of the environment variable that holds the key, not the key.")
    if key and (key_env or not re.fullmatch(r"[!-~]{1,4000}", key)):
        raise Refusal("Give either a key, which has no spaces, or the variable that holds one.")
    if any(
        isinstance(limit, int | float) and not 0 < limit < math.inf for limit in limits.values()
    ):
        raise Refusal("A limit must be above zero. Leave it out to have none.")
    if key or key_env or moved:
        connection.encrypted_key = key and _cipher().encrypt(key.encode()).decode()
    if url != connection.url:
        connection.output_token_peaks = {}
    values = {"name": name, "protocol": protocol, "url": url, "key_env": key_env} | limits
    for field, value in values.items():
        setattr(connection, field, value)
    connection.resting_until = 0
    try:
        with transaction.atomic():
            connection.save()
    except IntegrityError:
        raise Refusal(
            f"There is already a connection called {name!r}. Edit that one, or choose another name."
        ) from None
    changed = [
        setting
        for setting, value in _get_request_settings(connection).items()
        if value != previous_settings[setting]
    ]
    if changed and previous_settings["address"]:
        _pause_work(
            connection,
            f"The {get_text_list(changed, 'and')} of the connection {name!r} changed. "
            "Resume to go on with the new settings.",
        )
    return connection


def _get_request_settings(connection: Connection) -> dict[str, object]:
    """Return what a worker reads once, when it starts, by the name that users know it by."""
    # Encryption is randomised, so only the plain texts show that a key was entered again.
    stored_key: str | bytes = connection.encrypted_key
    with suppress(InvalidToken):
        stored_key = _cipher().decrypt(connection.encrypted_key)
    return {
        "address": connection.url,
        "protocol": connection.protocol,
        "key": (connection.key_env, stored_key),
        "API version": connection.api_version,
        "token limit field": connection.token_limit_field,
    }


def _pause_work(connection: Connection, message: str) -> None:
    running = Run.objects.filter(judge__connection=connection, state=Run.State.RUNNING)
    running.update(state=Run.State.PAUSED, message=message)
    connection_changed.send(Connection, connection=connection, message=message)


@transaction.atomic
def disconnect(connection: Connection) -> None:
    """Judges keep referring to it, so one that is in use only loses its address and key."""
    if connection.judges.exists():
        Connection.objects.filter(pk=connection.pk).update(url="", key_env="", encrypted_key="")
        _pause_work(
            connection,
            f"The connection {connection.name!r} was removed. Resume once an administrator has "
            "given it an address again.",
        )
    else:
        connection.delete()
    audit.record(None, "deleted a connection", connection.name)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[-\w]{1,80}", name, re.ASCII):
        raise Refusal("A connection's name has up to 80 letters, digits, hyphens and underscores.")


def connection_named(name: str) -> int:
    """For a restored judge. A connection that is unknown here has no address until an
    administrator gives it one, so an archive cannot aim the server anywhere."""
    _check_name(name)
    return Connection.objects.get_or_create(name=name, defaults={"protocol": "openai"})[0].pk


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or len(url) > 2000 or not re.fullmatch(r"[!-~]+", url):
        raise Refusal("The URL must look like https://api.example.org/v1.")
    if parts.username or parts.password or re.search(r"(key|token)=", parts.query, re.I):
        raise Refusal("Keep credentials out of the URL, where pages would show them.")
    return url


def find_connection(name: str) -> Connection:
    if connection := Connection.objects.filter(name=name).first():
        return connection
    known = ", ".join(Connection.objects.values_list("name", flat=True))
    hint = f"The connections are: {known}." if known else "Make one with `jurybox connect`."
    raise Refusal(f"There is no connection called {name!r}. {hint}")


def lock_connections(judges: Iterable[Judge]) -> list[Connection]:
    """Whatever changes a connection's calls queues here, so its limits hold across workers."""
    used = [judge.connection_id for judge in judges if judge.connection_id]
    connections = Connection.objects.filter(pk__in=used)
    return list(connections.order_by("id").select_for_update(no_key=True))


def server_of(connection: Connection) -> Server:
    if not connection.url:
        raise Refusal(
            f"The connection {connection.name!r} has no address. An administrator has to set it."
        )
    key = os.environ.get(connection.key_env, "").strip() if connection.key_env else ""
    if connection.key_env and not re.fullmatch(r"[!-~]+", key):
        fault = "holds characters that no key has" if key else "is not set"
        raise Refusal(
            f"The environment variable {connection.key_env} {fault} where this work is done. "
            "Set it there, and start again."
        )
    try:
        key = key or (
            connection.encrypted_key and _cipher().decrypt(connection.encrypted_key).decode()
        )
    except InvalidToken:
        raise Refusal(
            f"The key of {connection.name!r} was stored under another secret. Enter it again."
        ) from None
    return Server(connection.url, key, connection.api_version, connection.token_limit_field)


def list_models(connection: Connection) -> list[str]:
    """This is also the test of a connection, since it needs the key and costs nothing."""
    connection.served = fetch_model_names(PROTOCOLS[connection.protocol], server_of(connection))
    connection.save(update_fields=["served"])
    return connection.served
