"""Which proxy leads to a server, by the rules of Go, and so of kubectl. Pure."""

import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from yarl import URL

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def parse(url: str, source: str) -> URL:
    with suppress(ValueError):
        if (proxy := URL(url)).scheme in _PORTS and proxy.host:
            return proxy.with_port(proxy.port or _PORTS[proxy.scheme])
    raise ValueError(f"{source} must be an address that starts with http://, https:// or socks5://.")


def from_environment(server: str, environ: Mapping[str, str]) -> URL | None:
    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.lower(), "")

    parts = urlsplit(server)
    name = f"{parts.scheme.upper()}_PROXY"
    host, port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
    address = _address(host)
    local = address.is_loopback if address else parts.netloc.partition(":")[0] == "localhost"
    exempt = variable("NO_PROXY").lower().split(",")
    if not (url := variable(name)) or local or any(_covers(each.strip(), host, port) for each in exempt):
        return None
    return parse(url if "://" in url else f"http://{url}", name)


def _covers(entry: str, host: str, port: int) -> bool:
    address = _address(host)
    if entry == "*":
        return True
    if "/" in entry:
        with suppress(ValueError):
            return address is not None and address in ip_network(entry, strict=False)
        return False
    if with_port := re.fullmatch(r"(?:\[(.+)\]|([^:]+)):([0-9]+)", entry):
        if with_port[3] != str(port):
            return False
        entry = with_port[1] or with_port[2]
    if address or not entry:
        return address is not None and address == _address(entry)
    if entry.startswith((".", "*.")):  # only what lies below it
        return host.endswith(entry.removeprefix("*"))
    return host == entry or host.endswith(f".{entry}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
