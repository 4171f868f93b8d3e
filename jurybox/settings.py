"""Everything that differs between installations comes from the environment."""

import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.csp import CSP

from jurybox import home

env = environ.Env()
home.create()

JURYBOX_HOME = home.HOME
JURYBOX_URL = (env.str("JURYBOX_URL", "") or home.last_address()).rstrip("/")
REDIS_URL = env.str("REDIS_URL", "")
PROLIFIC_KEYS_URL = "https://api.prolific.com/.well-known/study/jwks.json"
SECRET_KEY = env.str("JURYBOX_SECRET_KEY", "") or home.generated_secret()

_url = urlsplit(JURYBOX_URL)
if _url.scheme not in ("http", "https") or not _url.hostname or _url.path:
    raise ImproperlyConfigured(
        f"JURYBOX_URL must look like https://jurybox.example.org, not {JURYBOX_URL!r}."
    )
_host = f"[{_url.hostname}]" if ":" in _url.hostname else _url.hostname
ALLOWED_HOSTS = [_host, "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [JURYBOX_URL]
CSRF_FAILURE_VIEW = "studies.views.errors.stale_form"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _url.scheme == "https"
if _url.scheme == "https":
    # TLS ends at a proxy, which says so in this header.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, _url.netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^readyz$"]
    SECURE_HSTS_SECONDS, SECURE_HSTS_INCLUDE_SUBDOMAINS = 365 * 24 * 3600, True
# Joining the browsers' preload list is for a domain's owner to decide, and is hard to undo.
SILENCED_SYSTEM_CHECKS = ["security.W021"]
# Cookies ignore ports, so Django's usual names would clash with other apps on localhost.
SESSION_COOKIE_NAME = "jurybox_session"

DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(env.str("DATABASE_URL"))
    if env.str("DATABASE_URL", "")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": JURYBOX_HOME / "jurybox.sqlite3"}
}
DATABASES["default"].update(CONN_MAX_AGE=600, CONN_HEALTH_CHECKS=True)
if DATABASES["default"].get("ENGINE") == "django.db.backends.sqlite3":
    DATABASES["default"]["ENGINE"] = "jurybox.sqlite"
    DATABASES["default"]["OPTIONS"] = {
        # A deferred transaction that later writes fails at once instead of waiting its turn.
        "transaction_mode": "IMMEDIATE",
        "timeout": 120,
        "init_command": "PRAGMA synchronous=FULL; PRAGMA journal_size_limit=67108864",
    }
elif DATABASES["default"].get("ENGINE") == "django.db.backends.postgresql":
    # Lets `bulk.run_often` prepare its statements. Django's own are never prepared.
    DATABASES["default"].setdefault("OPTIONS", {})["prepare_threshold"] = 5
else:
    raise ImproperlyConfigured("DATABASE_URL must start with postgresql:// or sqlite://.")
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
        "LOCATION": JURYBOX_HOME / "cache",
        "OPTIONS": {"MAX_ENTRIES": 1000},
    }
}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "django.forms",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "studies",
    "annotation",
    "judging",
    "analysis",
    "improving",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "studies.middleware.MethodNotAllowedPage",
    "studies.middleware.BodyLimit",
    "studies.middleware.StorageFaults",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "jurybox.urls"
SECURE_CSP: dict[str, list[str]] = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "base-uri": [CSP.NONE],
    "object-src": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}

# A wheel carries the pages inside this package; a checkout keeps them beside it.
_package = Path(__file__).resolve().parent
_pages = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_pages / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
FORM_RENDERER = "studies.views.forms.Renderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_pages / "static"]
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "studies.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}"}
    for name in ("MinimumLengthValidator", "CommonPasswordValidator")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "studies"
LANGUAGE_CODE = "en"
TIME_ZONE = "UTC"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["studies.api.authentication.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["studies.api.output.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["studies.api.output.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "studies.api.output.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Jurybox",
    "DESCRIPTION": "Send `Authorization: Bearer TOKEN`; `jurybox token` prints one.",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.orjson.OrjsonFormatter",
            "fmt": "%(levelname)s %(name)s %(process)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    },
    "filters": {"codes": {"()": "jurybox.logs.WithoutCodes"}},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": "plain" if sys.stderr.isatty() else "json",
            "filters": ["codes"],
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Django would warn of every 4xx.
    "loggers": {"django.request": {"level": "ERROR"}},
}
