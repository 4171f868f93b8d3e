"""`rediss://` against a real Redis with a self-signed certificate for the name localhost."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from jurybox.redis_tls import add_tls_verification
from tests.support import servers
from tests.support.programs import need

# The Celery app reads REDIS_URL on import, so each URL needs a process.
CONNECT_SCRIPT = """
import json, django, jurybox
django.setup()
from jurybox.celery import app
from jurybox.health import _redis_answers
try:
    app.connection_for_write().ensure_connection(max_retries=0)
    broker_error = None
except Exception as error:
    broker_error = str(error)
print(json.dumps([broker_error, _redis_answers()]))
"""


def write_certificate(certificate_path, key_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1)
    ).add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    certificate_path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    key_path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("tls"), servers.free_port()
    certificate_path, key_path = directory / "certificate.pem", directory / "key.pem"
    write_certificate(certificate_path, key_path)
    command = [need("redis-server"), "--port", 0, "--bind", "127.0.0.1", "--save", ""]
    command += ["--tls-port", port, "--tls-auth-clients", "no"]
    command += ["--tls-cert-file", certificate_path, "--tls-key-file", key_path]
    with servers.running(command, stdout=subprocess.DEVNULL) as process:
        servers.wait_for(lambda: servers.listening(port) or process.poll() is not None, "Redis")
        if process.poll() is not None:
            pytest.skip("This redis-server was built without TLS.")
        yield {"port": port, "certificate": certificate_path}


@pytest.mark.parametrize(
    ("url", "expected_error"),
    [
        ("rediss://localhost:{port}/0", "certificate verify failed"),
        ("rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}", "mismatch"),
        (
            "rediss://localhost:{port}/0?ssl_ca_certs={certificate}&ssl_cert_reqs=CERT_REQUIRED",
            None,
        ),
    ],
)
def test_the_broker_and_the_health_check_verify_the_server(
    tls_redis, tmp_path, url, expected_error
):
    environment = os.environ | {"REDIS_URL": url.format(**tls_redis), "JURYBOX_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", CONNECT_SCRIPT], env=environment)
    broker_error, is_healthy = json.loads(output)
    if expected_error:
        assert expected_error in (broker_error or "")
    else:
        assert broker_error is None
    assert is_healthy == (expected_error is None)


def test_explicit_options_and_plain_urls_are_kept():
    assert "ssl_cert_reqs=none" in add_tls_verification("rediss://host/0?ssl_cert_reqs=none")
    assert add_tls_verification("redis://:a%20b@host/0") == "redis://:a%20b@host/0"
