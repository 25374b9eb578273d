"""Results from running nodes."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import zmq

from .batch import Batch


@dataclass(frozen=True)
class Keys:
    """Files from `trigfarm keygen`: the own secret key, and the nodes' public key."""

    secret: str | os.PathLike[str]
    node: str | os.PathLike[str]


def _is_local(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return address.startswith("ipc://") or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _connect(
    context: zmq.Context[zmq.Socket[bytes]], kind: int, address: str, keys: Keys | None, trusted: bool
) -> zmq.Socket[bytes]:
    if keys is None and not trusted and (";" in address or not _is_local(address)):
        raise ValueError(f"{address} is beyond loopback; give keys=, or trusted_network=True")
    socket = context.socket(kind)
    socket.setsockopt(zmq.RCVHWM, 0 if kind == zmq.DEALER else 4)
    socket.setsockopt(zmq.IPV6, int("[" in address))
    if keys is not None:
        secret = Path(keys.secret).read_bytes().strip()
        socket.setsockopt(zmq.CURVE_SECRETKEY, secret)
        socket.setsockopt(zmq.CURVE_PUBLICKEY, zmq.curve_public(secret))
        socket.setsockopt(zmq.CURVE_SERVERKEY, Path(keys.node).read_bytes().strip())
    socket.connect(address)
    return socket


def _receive(socket: zmq.Socket[bytes]) -> Batch:
    _, header, body = socket.recv_multipart(copy=False)
    return Batch(header.bytes, body.buffer)


@contextlib.contextmanager
def _context() -> Iterator[zmq.Context[zmq.Socket[bytes]]]:
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
    try:
        yield context
    finally:
        context.destroy(linger=500)


def watch(
    address: str = "tcp://127.0.0.1:5701",
    *,
    keys: Keys | None = None,
    trusted_network: bool = False,
    timeout: float | None = None,
) -> Iterator[Batch]:
    """A few batches a second from a node's tap, which disturbs nothing. Ends after `timeout` seconds without one."""
    with _context() as context:
        socket = _connect(context, zmq.SUB, address, keys, trusted_network)
        socket.subscribe(b"results")
        while socket.poll(None if timeout is None else int(1000 * timeout)):
            yield _receive(socket)


def consume(
    *addresses: str,
    group: str,
    window: int = 8,
    keys: Keys | None = None,
    trusted_network: bool = False,
    timeout: float | None = None,
) -> Iterator[Batch]:
    """Every batch of some nodes, shared with the group's other consumers: do not join the recorder's group.

    A batch is acknowledged when the next one is asked for, so one whose handling fails goes to another consumer. After
    a failure an event can come twice. Ends after `timeout` seconds without a batch.
    """

    def send(socket: zmq.Socket[bytes], *words: str) -> bool:
        try:
            socket.send_multipart([word.encode() for word in words], zmq.DONTWAIT)
        except zmq.Again:
            return False
        return True

    with _context() as context:
        ready_due = {_connect(context, zmq.DEALER, address, keys, trusted_network): 0.0 for address in addresses}
        poller = zmq.Poller()
        for socket in ready_due:
            poller.register(socket, zmq.POLLIN)
        last_batch = time.monotonic()
        while timeout is None or time.monotonic() - last_batch < timeout:
            for socket, due in ready_due.items():
                if time.monotonic() >= due and send(socket, "ready", str(window), group):
                    ready_due[socket] = time.monotonic() + 0.5
            for socket, _ in poller.poll(50):
                batch = _receive(socket)
                yield batch
                send(socket, "ack", batch.header["id"])
                last_batch = time.monotonic()
