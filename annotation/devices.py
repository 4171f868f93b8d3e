"""Detecting annotators who enter from one network address with one kind of browser."""

from collections import defaultdict
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from annotation.models import Annotator, Device
from studies.models import Study

type Address = IPv4Address | IPv6Address


def record_device(request: HttpRequest, annotator: Annotator) -> None:
    """Store a keyed hash of the request's address and User-Agent, if the address is known."""
    address = _get_client_address(request)
    if address is None:
        return
    # One IPv6 host rotates through the addresses of its /64 network.
    network = ip_network((int(address), 64), strict=False) if _is_public_ipv6(address) else address
    # The study's id is included so that hashes cannot link a person across studies.
    message = f"{annotator.invitation_id} {network} {request.headers.get('User-Agent', '')}"
    fingerprint = salted_hmac("annotation.devices", message, algorithm="sha256").hexdigest()
    Device.objects.bulk_create(
        [Device(annotator=annotator, fingerprint=fingerprint)], ignore_conflicts=True
    )


def _is_public_ipv6(address: Address) -> bool:
    return address.version == 6 and address.is_global


def _get_client_address(request: HttpRequest) -> Address | None:
    """None behind a proxy that sends no X-Forwarded-For, where all would share its address."""
    peer = _parse_address(request.META.get("REMOTE_ADDR", ""))
    header = request.headers.get("X-Forwarded-For", "")
    is_proxied = settings.SECURE_PROXY_SSL_HEADER or (header and peer and not peer.is_global)
    if not is_proxied:
        return peer
    # Each proxy appends its peer, so entries to the left of the client's own may be forged.
    forwarded = [address for entry in header.split(",") if (address := _parse_address(entry))]
    public = [address for address in forwarded if address.is_global]
    return next(reversed(public or forwarded), None)


def _parse_address(text: str) -> Address | None:
    """Accepts a port after the address, which some proxies add."""
    text = text.strip()
    for candidate in (text, text.rpartition(":")[0].strip("[]")):
        try:
            address = ip_address(candidate)
        except ValueError:
            continue
        return getattr(address, "ipv4_mapped", None) or address
    return None


def find_shared_device_users(study: Study) -> set[int]:
    """The ids of the annotators who share a device with another annotator of `study`."""
    users: dict[str, set[int]] = defaultdict(set)
    devices = Device.objects.filter(annotator__invitation=study.pk)
    for fingerprint, annotator_id in devices.values_list("fingerprint", "annotator"):
        users[fingerprint].add(annotator_id)
    return {annotator_id for group in users.values() if len(group) > 1 for annotator_id in group}


def find_device_sharers(annotator: Annotator) -> list[Annotator]:
    """The other annotators who entered from one of this annotator's devices."""
    sharers = Annotator.objects.filter(
        invitation=annotator.invitation_id,
        devices__fingerprint__in=annotator.devices.values("fingerprint"),
    )
    return list(sharers.exclude(pk=annotator.pk).select_related("rater").distinct().order_by("pk"))
