"""Finding a cluster and proving who we are. The official client reads the credentials."""

import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import yaml
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse
from kubernetes import config
from kubernetes.client import Configuration

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class LoginError(Exception):
    pass


@dataclass(frozen=True)
class Login:
    configuration: Any
    namespace: str

    @property
    def server(self) -> str:
        return str(self.configuration.host).rstrip("/")

    def session(self, middlewares: Sequence[ClientMiddlewareType] = ()) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls(), limit=0),
            middlewares=(*middlewares, self._authenticate),
            # Compressing a long list costs the API server more than sending it.
            headers={"User-Agent": "usher", "Accept-Encoding": "identity"},
            proxy=self.configuration.proxy or None,
        )

    def _tls(self) -> ssl.SSLContext:
        settings = self.configuration
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        return tls

    async def _authenticate(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        # Asked each time, because this is when the official client re-reads a rotated token.
        for setting in self.configuration.auth_settings().values():
            request.headers["Authorization"] = setting["value"].strip()
        request.server_hostname = self.configuration.tls_server_name
        return await send(request)


def find(kubeconfig: str | None = None, context: str | None = None) -> Login:
    """As kubectl does: the kubeconfig if there is one, else the Pod's service account."""
    configuration = Configuration()
    kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
    default = Path("~/.kube/config").expanduser()
    try:
        if not kubeconfig and not default.exists() and _SERVICE_ACCOUNT.exists():
            config.load_incluster_config(configuration)
            return Login(configuration, (_SERVICE_ACCOUNT / "namespace").read_text().strip())
        kubeconfig = kubeconfig or str(default)
        config.load_kube_config(kubeconfig, context, configuration, persist_config=False)
        contexts, current = config.list_kube_config_contexts(kubeconfig)
    except (config.ConfigException, OSError, ValueError, TypeError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise LoginError(f"Cannot use the kubeconfig {kubeconfig}: {cause}") from None
    chosen = next((each for each in contexts if each["name"] == context), current)
    return Login(configuration, chosen["context"].get("namespace", "default"))
