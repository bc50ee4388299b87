"""One user's connection to a cluster, and the errors that they must hear of."""

import contextlib
import hashlib
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from usher.api import text
from usher.api.resources import GROUP, POOLS, Json, Ref, Resource
from usher.kube.client import ApiError, Client, Conflict, Garbled, NotFound
from usher.kube.login import Login

T = TypeVar("T")

_REDIRECTS = range(300, 400)  # as to a company's login page


class Problem(Exception):
    """What the user must hear. Each argument is a line."""

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass(frozen=True)
class Session:
    client: Client
    namespace: str
    confined: bool = False  # "everywhere" is only this namespace, for a user who may read no other
    once: str | None = None  # names a request that may be repeated, and must then make nothing more

    def mark(self, about: str = "") -> str:
        """Hex digits to end a new object's name. A repeated request gets the same, and so a conflict."""
        return hashlib.sha256(f"{self.once or secrets.token_hex()}{about}".encode()).hexdigest()

    async def greet(self) -> None:
        """Fail soon if nothing answers, or not Kubernetes. A list is given far longer."""
        try:
            if "gitVersion" not in await self.client.request("GET", "/version"):
                raise Garbled
        except ApiError as error:
            if error.status is None or error.status in (*_REDIRECTS, 401):
                raise

    def ref(self, resource: Resource, name: str) -> Ref:
        if not name or name in (".", "..") or quote(name, safe="") != name:
            raise Problem(f'"{name}" is not a name that a {resource.kind} can have.')
        return Ref(self.namespace if resource.namespaced else "", name)

    async def get(self, resource: Resource, name: str) -> Json:
        ref = self.ref(resource, name)
        if found := await self.client.get(resource, ref):
            return found
        # This fails if it is the kind, and not the name, that the cluster does not know.
        await self.client.request("GET", resource.path(ref.namespace), query={"limit": "1"})
        raise missing(resource, ref)

    async def get_if_allowed(self, resource: Resource, name: str) -> Json | None:
        """For checking what the user typed. One who may not read it is taken at their word."""
        return await if_allowed(self.get(resource, name))

    async def create(
        self, resource: Resource, name: str, spec: Json, dry_run: bool = False, **metadata: Any
    ) -> Json:
        """A field of the spec that is None is left out."""
        manifest = resource.manifest(Ref(self.namespace if resource.namespaced else "", name), **metadata)
        manifest["spec"] = without_none(spec)
        return await self.client.create(resource, manifest, **({"dryRun": "All"} if dry_run else {}))

    async def patch_status(self, resource: Resource, name: str, changes: Callable[[Json], Json]) -> None:
        """Work the changes out again for as long as the controller writes in between."""
        while True:
            raw = await self.get(resource, name)
            patch = {
                "metadata": {"resourceVersion": raw["metadata"]["resourceVersion"]},
                "status": changes(raw),
            }
            with contextlib.suppress(Conflict):
                await self.client.patch(resource, Ref.of(raw), patch, "status")
                return

    async def spelling(self, pool: str, seat: str) -> str:
        """The seat as its pool spells it."""
        if (raw := await self.get_if_allowed(POOLS, pool)) is None:
            return seat
        seats = [each["name"] for each in raw["spec"]["seats"]]
        if found := next((each for each in seats if each.lower() == seat.lower()), None):
            return str(found)
        raise Problem(f'Pool "{pool}" has no seat "{seat}". Its seats are {text.listing(seats, most=50)}.')

    async def list(
        self, resource: Resource, everywhere: bool = False, selector: str = "", fields: str = ""
    ) -> list[Json]:
        namespace = self.scope(everywhere) if resource.namespaced else ""
        return await self.client.list(resource, namespace, labelSelector=selector, fieldSelector=fields)

    def scope(self, everywhere: bool) -> str:
        """The namespace to list, or none for all."""
        return self.namespace if self.confined or not everywhere else ""

    def flags(self, everywhere: bool = False) -> str:
        """What a suggested command must end with to look in the same place."""
        if not (namespace := self.scope(everywhere)):
            return " -A"
        return "" if namespace == self.client.login.namespace else f" -n {namespace}"


async def if_allowed(reading: Awaitable[T]) -> T | None:
    try:
        return await reading
    except ApiError as error:
        if error.status != 403:
            raise
        return None


def without_none(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def missing(resource: Resource, ref: Ref) -> Problem:
    where = f" in namespace {ref.namespace}" if ref.namespace else ""
    return Problem(f'There is no {resource.kind} "{ref.name}"{where}.')


@contextlib.asynccontextmanager
async def connect(login: Login, namespace: str | None = None) -> AsyncIterator[Session]:
    """An error from the API server leaves the block as a Problem."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace := namespace or login.namespace):
        raise Problem(f'"{namespace}" is not a name that a namespace can have.')
    async with Client(login) as client:
        try:
            await (session := Session(client, namespace)).greet()
            yield session
        except ApiError as error:
            raise Problem(explained(error, login)) from None


def explained(error: ApiError, login: Login) -> str:
    if isinstance(error, Garbled) or error.status in _REDIRECTS:
        return f"{login.server} does not answer as a Kubernetes API server does. Check the kubeconfig."
    if error.status is None:
        return f"Cannot reach {login.server}: {error}"
    if isinstance(error, NotFound) and (
        "answered 404" in str(error) or "could not find the requested" in str(error)
    ):
        return f"The cluster does not know the {GROUP} kinds. Install Usher's chart, or check --context."
    if error.status == 401:
        return f"{login.server} does not accept your credentials."
    return str(error)
