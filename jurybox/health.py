"""For load balancers and monitors."""

import shutil

from django.conf import settings
from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
lazy import redis

from judging.models import Run
from jurybox.redis_tls import add_tls_verification

_LEAST_FREE_BYTES = 100 * 2**20


def _database_answers() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return False
    return True


def _redis_answers() -> bool:
    try:
        with redis.from_url(
            add_tls_verification(settings.REDIS_URL), socket_timeout=1, socket_connect_timeout=1
        ) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False


@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    if _database_answers():
        return HttpResponse("ok\n", "text/plain")
    return HttpResponse("The database does not answer.\n", "text/plain", status=503)


@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    """Annotators need the database and the disk. They can go on without the rest."""
    needed = {
        "database": _database_answers(),
        "disk": shutil.disk_usage(settings.JURYBOX_HOME).free >= _LEAST_FREE_BYTES,
    }
    running = Run.objects.filter(state=Run.State.RUNNING)
    rest = {
        "redis": _redis_answers() if settings.REDIS_URL else None,
        "runs_attended": not any(run.is_unattended for run in running)
        if needed["database"]
        else None,
    }
    return JsonResponse(needed | rest, status=200 if all(needed.values()) else 503)
