"""Serve the page on this machine's loopback address, and nowhere else."""

import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from cxp.model import CxpError
from cxp.web.app import build
from cxp.web.guard import Secrets

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Port 0 takes a free one. From here on a browser's connection waits, and is not refused."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise CxpError(f"cannot listen on port {port}: {reason}; choose another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    return listener


class Site:
    """`renewed` is given the next address each time that one has been used."""

    def __init__(
        self, folder: Path, listener: socket.socket, renewed: Callable[[str], None]
    ) -> None:
        self.listener = listener
        self.origin = f"http://{HOST}:{listener.getsockname()[1]}"
        self.secrets = Secrets(lambda: renewed(self.address))
        config = uvicorn.Config(
            build(folder, self.secrets),
            log_level="warning",
            access_log=False,  # addresses hold keys and queries
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        self.server = uvicorn.Server(config)

    @property
    def address(self) -> str:
        return f"{self.origin}/?key={self.secrets.key}"

    def run(self) -> None:
        self.server.run([self.listener])
