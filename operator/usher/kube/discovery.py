"""Whether the cluster knows Usher's kinds."""

from collections.abc import Iterable

from usher.api.resources import API_VERSION, Resource
from usher.kube.client import ApiError, Client, NotFound
from usher.kube.process import Fatal


async def require(client: Client, resources: Iterable[Resource]) -> None:
    """kopf looks for each kind once, and would never watch one that is installed later."""
    try:
        served = {each["name"] for each in (await client.request("GET", f"/apis/{API_VERSION}"))["resources"]}
    except NotFound:
        served = set()
    except ApiError as error:
        raise Fatal(f"Cannot reach {client.login.server}: {error}") from None
    if missing := sorted({each.plural for each in resources if each.api_version == API_VERSION} - served):
        raise Fatal(
            f"The cluster lacks the CRDs {', '.join(missing)}. Run `usher crds | kubectl apply -f -`."
        )
