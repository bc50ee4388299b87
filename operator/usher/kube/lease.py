"""Leader election. It only picks who tries: the pool's epoch is what holds the caps."""

import asyncio
import logging
import math
import socket
import time
import uuid
from datetime import timedelta

from usher.api import times
from usher.api.resources import LEASES, Json, Ref
from usher.kube.client import ApiError, Client
from usher.kube.process import Fatal

log = logging.getLogger(__name__)

_POLL = 0.5  # a standby's delay in noticing that the Lease was released


class Elector:
    """Goes by this process's monotonic clock alone, so that clocks need not agree."""

    def __init__(self, client: Client, ref: Ref, duration: timedelta) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._client, self._ref, self._seconds = client, ref, duration.total_seconds()
        self._lease: Json | None = None
        self._changed_at = 0.0
        self._until = 0.0

    def leading(self) -> bool:
        return time.monotonic() < self._until

    async def acquire(self) -> None:
        while not await self._try():
            await asyncio.sleep(_POLL)
        log.info("Leading", extra={"identity": self.identity})

    async def hold(self) -> None:
        """Renew the Lease, and end the process once that has failed for too long."""
        while self.leading():
            await asyncio.sleep(self._seconds / 8)
            if self.leading():
                await self._try()
        raise Fatal("Lost the Lease.")

    async def release(self) -> None:
        self._until = 0
        try:
            async with asyncio.timeout(2):
                lease = await self._client.get(LEASES, self._ref)
                if lease and lease["spec"].get("holderIdentity") == self.identity:
                    lease["spec"]["holderIdentity"] = ""
                    await self._client.request("PUT", LEASES.path(*self._ref), lease)
        except (ApiError, TimeoutError) as error:
            log.warning("Cannot release the Lease", extra={"cause": str(error)})

    async def _try(self) -> bool:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._seconds / 4):
                if not await self._free():
                    self._until = 0
                    return False
                await self._take()
        except (ApiError, TimeoutError) as error:
            log.warning("Cannot reach the Lease", extra={"cause": str(error) or "timed out"})
            return False
        # Stop well before another process may think the Lease has run out.
        self._until = began + self._seconds * 2 / 3
        return True

    async def _free(self) -> bool:
        lease = await self._client.get(LEASES, self._ref)
        if lease != self._lease:
            self._lease, self._changed_at = lease, time.monotonic()
        spec = lease["spec"] if lease else {}
        expired = time.monotonic() - self._changed_at > spec.get("leaseDurationSeconds", 0)
        return spec.get("holderIdentity", "") in ("", self.identity) or bool(expired)

    async def _take(self) -> None:
        lease = self._lease or LEASES.manifest(self._ref)
        stamp = times.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = lease.get("spec", {}) | {"renewTime": stamp, "leaseDurationSeconds": math.ceil(self._seconds)}
        if spec.get("holderIdentity") != self.identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec |= {"holderIdentity": self.identity, "acquireTime": stamp, "leaseTransitions": transitions}
        if self._lease:
            await self._client.request("PUT", LEASES.path(*self._ref), lease | {"spec": spec})
        else:
            await self._client.create(LEASES, lease | {"spec": spec})
