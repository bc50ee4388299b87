"""Makes a port inside a network namespace reachable on the machine's loopback address.

A socket stays in the namespace where it was opened. So `listen PORT_FILE COMMAND...` opens one on a
free port and becomes COMMAND, which leaves for its own namespace. There `serve PORT` inherits the
socket, and relays its connections to PORT.
"""

import asyncio
import contextlib
import os
import socket
import sys
from pathlib import Path


def listen(port_file: Path, command: list[str]) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.set_inheritable(True)
    port_file.write_text(str(listener.getsockname()[1]))
    os.execvpe(command[0], command, os.environ | {"RELAY_FD": str(listener.fileno())})


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.closing(sink), contextlib.suppress(ConnectionError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()


async def serve(port: int) -> None:
    async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_client), contextlib.suppress(ConnectionError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))

    server = await asyncio.start_server(relay, sock=socket.socket(fileno=int(os.environ["RELAY_FD"])))
    await server.serve_forever()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["listen", port_file, *command]:
            listen(Path(port_file), command)
        case ["serve", port]:
            asyncio.run(serve(int(port)))
        case _:
            sys.exit(__doc__)
