"""What `process.run` arranges for the controller and the steward."""

import asyncio
import socket
import ssl
import tracemalloc

from usher.kube import process


def test_a_tls_connection_takes_little_memory():
    """The setting is not part of asyncio's documented interface, so a new Python may ignore it."""
    tls, sizes = ssl.create_default_context(), []

    async def connect():
        ours, theirs = socket.socketpair()
        theirs.setblocking(False)
        with ours, theirs:
            tracemalloc.start()
            opening = asyncio.create_task(asyncio.open_connection(sock=ours, ssl=tls, server_hostname="peer"))
            await asyncio.get_running_loop().sock_recv(theirs, 1)  # of its greeting
            sizes.append(tracemalloc.get_traced_memory()[0])
            tracemalloc.stop()
            opening.cancel()
            await asyncio.wait([opening])

    assert process.run(connect(), "notset") == 0
    assert sizes[0] < 256 * 2**10  # which its buffer alone would take
