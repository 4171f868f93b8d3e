"""Certificate verification for `rediss://` URLs."""

from urllib.parse import parse_qs, urlencode, urlsplit

_VERIFICATION_OPTIONS = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}


def add_tls_verification(url: str) -> str:
    """Return `url` with the verification options that its query does not set.

    Kombu verifies nothing by default. The options go into the URL, because any `ssl_` parameter
    there replaces the whole of Celery's `broker_use_ssl`."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = _VERIFICATION_OPTIONS | {
        name: values[-1] for name, values in parse_qs(parts.query).items()
    }
    # Kombu also accepts spellings such as CERT_REQUIRED, which redis-py rejects.
    options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    return parts._replace(query=urlencode(options)).geturl()
