"""A consumer in pyzmq: consumer.py ADDRESS

It prints the number, the strip amplitudes' sum and the faults of each event. After a failure an event can come again.
"""

import json
import sys
import time

import numpy as np
import zmq


def print_events(header_frame: bytes, body: bytes) -> str:
    header = json.loads(header_frame)
    columns = {c["name"]: np.frombuffer(body, c["dtype"], c["count"], c["offset"]) for c in header["columns"]}
    ends = np.cumsum(columns["events.strip_amplitudes"])
    for row, amplitudes in enumerate(np.split(columns["strip_amplitudes.adc"], ends)[:-1]):
        faults = [header["fault_names"][code] for code in columns["faults.code"][columns["faults.row"] == row]]
        print(columns["events.event"][row], amplitudes.sum(), *faults)
    sys.stdout.flush()
    return str(header["id"])


def main(address: str) -> None:
    socket = zmq.Context.instance().socket(zmq.DEALER)
    socket.connect(address)
    ready_due = 0.0
    while True:
        try:
            if time.monotonic() >= ready_due:
                socket.send_multipart([b"ready", b"8"], zmq.DONTWAIT)
                ready_due = time.monotonic() + 1
            if socket.poll(100):
                _, header, body = socket.recv_multipart()
                socket.send_multipart([b"ack", print_events(header, body).encode()], zmq.DONTWAIT)
        except zmq.Again:
            time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1])
