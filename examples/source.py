"""A source with the promise, in pyzmq: source.py ADDRESS SLICES FILE.raw

It sends the version 6 events of an FRD file, and exits once all are acknowledged. It keeps the whole file in memory; a
real source takes no more events while its budget is used up.
"""

import secrets
import struct
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import zmq

HEADER = struct.Struct("<4sHHQQQIIQQQ")
ACK = struct.Struct("<4sHHQQQII")
END_OF_RUN = 2**64 - 1


@dataclass
class Slice:
    records: list[bytes] = field(default_factory=list)  # One for each message.
    oldest: int = 0
    next: int = 0
    round: int = 0


def read_records(path: Path) -> list[bytes]:
    data = path.read_bytes()
    offset = struct.unpack_from("<H", data, 8)[0] if data.startswith(b"RAW_") else 0
    records = []
    while offset < len(data):
        size = 24 + struct.unpack_from("<I", data, offset + 16)[0]
        records.append(data[offset : offset + size])
        offset += size
    return records


def main(address: str, slice_count: int, path: Path) -> None:
    slices = [Slice() for _ in range(slice_count)]
    run = 0
    for record in read_records(path):
        run, _, event = struct.unpack_from("<III", record, 4)
        slices[event // 16 % slice_count].records.append(record)
    instance = secrets.randbits(64)
    socket = zmq.Context.instance().socket(zmq.XPUB)
    socket.setsockopt(zmq.SNDHWM, 0)
    socket.setsockopt(zmq.LINGER, 1000)
    socket.bind(address)

    def send(number: int, record: bytes, horizon: tuple[int, int]) -> None:
        own = slices[number]
        place = (instance, own.next, own.oldest, horizon[0], own.round, horizon[1])
        socket.send(HEADER.pack(b"TFD1", number, slice_count, *place, time.time_ns(), 0) + record)

    heartbeats_due = 0.0
    while any(own.oldest < len(own.records) for own in slices):
        for number, own in enumerate(slices):
            while own.next < len(own.records):
                send(number, own.records[own.next], (0, 0))  # That horizon stands for the record's own key.
                own.next += 1
        if time.monotonic() >= heartbeats_due:
            heartbeats_due = time.monotonic() + 0.1
            for number in range(slice_count):
                send(number, b"", (run, END_OF_RUN))
        while socket.poll(20) and (message := socket.recv()).startswith(b"TFA1"):
            _, number, flags, meant_for, done, wanted, ack_round, _ = ACK.unpack(message)
            if meant_for != instance:
                continue
            own = slices[number]
            own.oldest = max(own.oldest, done)
            if flags & 1 and ack_round == own.round:
                own.round += 1
                own.next = max(wanted, own.oldest)
            if own.next < len(own.records) or time.monotonic() >= heartbeats_due:
                break


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
