"""Finding a cluster as kubectl does, and proving who we are."""

import base64
import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import aiohttp
import yaml
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse
from yarl import URL

from usher.api.resources import Json
from usher.kube import certificates, credentials, kubeconfig, proxies
from usher.kube.credentials import Credential, Credentials
from usher.kube.kubeconfig import Choice, User
from usher.kube.kubeconfig import LoginError as LoginError

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_INLINE = {
    "server",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "proxy-url",
    "disable-compression",
    "extensions",
    "token",
    "client-certificate-data",
    "client-key-data",
}


@dataclass(frozen=True)
class Login:
    server: str
    tls: ssl.SSLContext
    credentials: Credentials = field(default_factory=credentials.fixed)
    proxy: URL | None = None
    namespace: str = "default"
    impersonation: Sequence[tuple[str, str]] = ()  # as headers
    source: str = ""  # where it came from, in words

    def session(self, middlewares: Sequence[ClientMiddlewareType] = ()) -> aiohttp.ClientSession:
        connector, proxy = self._route()
        return aiohttp.ClientSession(
            connector=connector,
            proxy=proxy,
            middlewares=(*middlewares, self._authenticate),
            # Compressing a long list costs the API server more than sending it.
            headers=[("User-Agent", "usher"), ("Accept-Encoding", "identity"), *self.impersonation],
            timeout=aiohttp.ClientTimeout(),  # each request sets its own
        )

    def _route(self) -> tuple[aiohttp.TCPConnector, URL | None]:
        if not (proxy := self.proxy) or not proxy.scheme.startswith("socks"):
            return aiohttp.TCPConnector(ssl=self.tls, limit=0), proxy
        import aiohttp_socks  # slow to load, and seldom needed

        url = str(proxy.with_scheme("socks5"))
        return aiohttp_socks.ProxyConnector.from_url(url, rdns=True, ssl=self.tls, limit=0), None

    async def _authenticate(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        try:
            response = await send(_signed(request, used := await self.credentials.current()))
            if response.status != HTTPStatus.UNAUTHORIZED:
                return response
            if (renewed := await self.credentials.current(refused=used)) == used:
                return response
            response.close()
            return await send(_signed(request, renewed))
        except LoginError as error:
            raise aiohttp.ClientError(str(error)) from None
        except _socks_errors() as error:
            raise aiohttp.ClientConnectionError(f"the SOCKS proxy failed: {error}") from None
        except aiohttp.ClientHttpProxyError as error:  # whose own words hold the proxy's password
            raise aiohttp.ClientConnectionError(f"the proxy answered {error.status}") from None


def _socks_errors() -> tuple[type[Exception], ...]:
    import aiohttp_socks

    return aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, EOFError


def _signed(request: ClientRequest, credential: Credential) -> ClientRequest:
    if credential.authorization:
        request.headers["Authorization"] = credential.authorization
    if credential.certificate:  # a connection would go on showing it after it has expired
        request.headers["Connection"] = "close"
    return request


def find(file: str | None = None, context: str | None = None) -> Login:
    """The kubeconfig, or in a Pod that has none, its service account.

    kubectl also turns to that account, or to localhost:8080, if a kubeconfig is missing or has no cluster.
    """
    names = [file] if file else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    files, default = [Path(each) for each in names if each], Path(os.path.expanduser("~/.kube/config"))
    if not (files or context or os.path.lexists(default)) and _in_a_pod():
        return _service_account()
    choice = kubeconfig.choose(files or [default], context)
    try:
        return _chosen(choice)
    except (ValueError, OSError) as error:
        raise kubeconfig.unusable(choice.files, f'context "{choice.context}": {error}') from None


def _chosen(choice: Choice) -> Login:
    cluster = choice.cluster
    tls = certificates.trusting(
        cluster.authority(), cluster.tls_server_name, cluster.insecure_skip_tls_verify
    )
    certificates.allow_short_keys(tls)
    if cluster.proxy_url:
        proxy: URL | None = proxies.parse(cluster.proxy_url, "proxy-url")
    else:
        proxy = proxies.from_environment(cluster.server, os.environ)
    return Login(
        cluster.server,
        tls,
        credentials.of(choice, tls) if cluster.server.startswith("https:") else credentials.fixed(),
        proxy,
        choice.namespace or (_pod_namespace() if _in_a_pod() else "default"),
        _impersonation(choice.user),
        f'context "{choice.context}" of {os.pathsep.join(map(str, choice.files))}',
    )


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", each) for each in user.as_groups)]
    for key, values in user.as_user_extra.items():
        headers += ((f"Extra-{quote(key, safe='')}", each) for each in values)
    if not all(value.strip().isprintable() for _, value in headers):
        raise ValueError("as, or a field that goes with it, holds a line break or a control character.")
    return [(f"Impersonate-{name}", value.strip()) for name, value in headers if value]


def _in_a_pod() -> bool:
    told = all(os.environ.get(f"KUBERNETES_SERVICE_{each}") for each in ("HOST", "PORT"))
    return told and os.path.isfile(_SERVICE_ACCOUNT / "token")


def _pod_namespace() -> str:
    file = _SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.read_text().strip() if file.exists() else "") or "default"


def _service_account() -> Login:
    """With no proxy: a Pod's HTTPS_PROXY is for the world outside the cluster."""
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
        return Login(
            str(URL.build(scheme="https", host=host, port=port)),
            certificates.trusting(kubeconfig.contents(str(_SERVICE_ACCOUNT / "ca.crt"))),
            credentials.from_file(str(_SERVICE_ACCOUNT / "token")),
            namespace=_pod_namespace(),
            source="the Pod's service account",
        )
    except (ValueError, OSError) as error:
        raise LoginError(f"Cannot use the Pod's service account: {error}") from None


def inline(data: bytes) -> Login:
    """A kubeconfig from a Secret, which may neither run a command nor read a file.

    No error quotes it, because errors go into a status that others can read.
    """
    try:
        document = yaml.safe_load(data)
        context = _named(document, "context", document["current-context"])
        fields = _named(document, "cluster", context["cluster"]) | _named(document, "user", context["user"])
        if refused := sorted(key for key, value in fields.items() if value and key not in _INLINE):
            raise LoginError(
                f"its kubeconfig uses {', '.join(refused)}, and only inline credentials are taken"
            )
        token, proxy = fields.get("token"), fields.get("proxy-url")
        return Login(
            fields["server"].rstrip("/"),
            _inline_tls(fields),
            credentials.fixed(f"Bearer {token}".strip() if token else None),
            proxies.parse(proxy, "proxy-url") if proxy else None,
        )
    except (yaml.YAMLError, LookupError, TypeError, AttributeError):
        raise LoginError("its kubeconfig is not YAML with a current context, a cluster and a user") from None
    except ValueError:
        raise LoginError("its kubeconfig has a certificate, key or proxy-url that cannot be read") from None
    except OSError as error:
        raise LoginError(f"a client certificate needs a writable /tmp: {error}") from None


def _named(document: Json, kind: str, name: str) -> Json:
    return dict({each["name"]: each[kind] for each in document[f"{kind}s"]}[name])


def _inline_tls(fields: Json) -> ssl.SSLContext:
    authority, certificate, key = (
        base64.b64decode(fields.get(f"{name}-data") or "")
        for name in ("certificate-authority", "client-certificate", "client-key")
    )
    anyone = fields.get("insecure-skip-tls-verify") is True
    tls = certificates.trusting(authority, fields.get("tls-server-name"), anyone)
    if certificate:
        certificates.present(tls, certificate, key)
    return tls
