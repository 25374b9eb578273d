"""The daemon against peers that are written from docs/protocols.md."""

import contextlib
import json
import signal
import struct
import sys
import time

import pytest
import zmq
from crc32c import crc32c

import trigfarm
from rig import ROOT, Wire, eventually, run


def record(event, payload=b""):
    return struct.pack("<6I", 6, 1, 1, event, len(payload), crc32c(payload)) + payload


class PlainSource:
    def __init__(self, context, address):
        self.socket = context.socket(zmq.XPUB)
        self.socket.bind(address)
        assert self.socket.poll(30_000) and self.socket.recv() == b"\x01TFD1\0\0"
        self.sequence = 0

    def send(self, records, slices=1):
        self.socket.send(struct.pack("<4sHHQQQ32x", b"TFD1", 0, slices, 7, self.sequence, self.sequence) + records)
        self.sequence += 1

    def done(self):
        """The highest `done` of the acks that have come."""
        acks = []
        while self.socket.poll(200):
            acks.append(struct.unpack("<4sHHQQQII", self.socket.recv())[4])
        return max(acks, default=None)


class Dealer:
    def __init__(self, context, address, group=b"default"):
        self.socket, self.group = context.socket(zmq.DEALER), group
        self.socket.connect(address)

    def take(self, acknowledge=True, seconds=30):
        for _ in range(int(10 * seconds)):
            self.socket.send_multipart([b"ready", b"100", self.group])
            if self.socket.poll(100):
                batch = trigfarm.Batch(*self.socket.recv_multipart()[1:])
                if acknowledge:
                    self.acknowledge(batch)
                return batch
        return None

    def acknowledge(self, batch):
        self.socket.send_multipart([b"ack", batch.header["id"].encode()])

    def events(self, count):
        """Such as "1 2:missing_source"."""
        found = []
        while len(found) < count:
            faults = self.take().table("faults")
            found += [":".join([str(n), *faults["fault"][faults["event"] == n]]) for n in faults.events["event"]]
        return " ".join(found)


def test_the_example_peers_lose_nothing_when_node_and_then_consumer_are_killed(rig):
    rig.configure(sources=1, slices=4, engine={"batch_events": 2})
    events = rig.write_events(3000, "--occupancy", 0.2)
    sums = dict.fromkeys(range(1, 3001), 0)
    for line in rig.processed("strip_clusters").splitlines()[1:]:
        sums[int(line.split(",")[0])] += sum(map(int, line.split(",")[3].split()))

    node = rig.serve()
    source = rig.spawn(sys.executable, ROOT / "examples/source.py", rig.sources[0], 4, events)
    consumer = rig.spawn(sys.executable, "-u", ROOT / "examples/consumer.py", rig.results)

    def received():
        return {tuple(line.split()) for line in consumer.log().split("\n")[:-1] if line}

    for victim in (node, consumer):
        before = len(received())
        eventually(lambda before=before: len(received()) > before + 100)
        victim.kill()
        assert len(received()) < 3000, "it was not killed in mid-run"
        if victim is consumer:
            consumer.log_path.write_text(consumer.log().rpartition("\n")[0] + "\n")
        victim.start()
    assert source.wait() == 0
    assert received() == {(str(event), str(total)) for event, total in sums.items()}


def test_a_source_is_acknowledged_only_when_every_group_has_the_results(rig, context):
    rig.configure(sources=1, results={"groups": ["default", "second"]})
    node = rig.serve()
    source = PlainSource(context, rig.sources[0])
    source.send(record(1))
    assert Dealer(context, rig.results).events(1) == "1"
    eventually(lambda: node.status()["held_up_by"] == ["the group 'second' has no consumer"])
    second = Dealer(context, rig.results, b"second")
    batch = second.take(acknowledge=False)
    assert source.done() == 0
    second.acknowledge(batch)
    eventually(lambda: source.done() == 1)


def test_bad_messages_are_counted_and_the_stream_goes_on(rig, context):
    rig.configure(sources=1, readout={"max_message_mib": 2}, engine={"max_event_mib": 1})
    node = rig.serve()
    source, consumer = PlainSource(context, rig.sources[0]), Dealer(context, rig.results)
    source.socket.send(b"TFD1\0\0 too short")
    source.send(record(90), slices=2)
    eventually(lambda: "it deals 2 slices" in node.log())
    source.send(record(1) + b"\x09\0junk")
    source.send(record(2, b"12345678")[:-1] + b"!")
    source.send(record(3, bytes(1_500_000)))
    source.send(record(4, bytes(3_000_000)))
    source.sequence += 5
    source.send(record(5))
    for junk in ([b"ready", b"many"], [b"ack"], [b"ready", b"1", b"no such group"]):
        consumer.socket.send_multipart(junk)
    assert consumer.events(5) == "1 2:bad_event_checksum 3:event_too_large 4:event_too_large 5"
    assert node.metric("malformed_messages_total") == 7
    assert node.metric("skipped_messages_total") == 6


def test_the_node_connects_again_after_a_frame_that_it_cannot_even_read(rig, context):
    rig.configure(sources=1)
    node = rig.serve()
    source = PlainSource(context, rig.sources[0])
    source.send(bytes(257 << 20))
    eventually(lambda: source.socket.poll(100) and source.socket.recv()[0] == 1)
    source.send(record(1))
    assert Dealer(context, rig.results).events(1) == "1"
    assert "far beyond [readout] max_message_mib" in node.log()


def test_a_silent_source_is_given_up_and_its_late_records_still_come(rig, context):
    rig.configure(readout={"source_timeout_s": 1})
    node = rig.serve()
    first, second = (PlainSource(context, address) for address in rig.sources)
    consumer = Dealer(context, rig.results)
    first.send(record(1))
    assert consumer.events(1) == "1:missing_source"
    eventually(lambda: node.status()["sources"][1]["state"] == "absent")
    second.send(record(1))
    assert consumer.events(1) == "1:missing_source"

    first.send(record(2))
    eventually(lambda: node.metric("messages_total") == 3)
    node.signal(signal.SIGSTOP)
    time.sleep(1.5)
    node.signal(signal.SIGCONT)
    second.send(record(2))
    assert consumer.events(1) == "2", "the time for which the node was frozen does not count"


@pytest.mark.parametrize("sender", [0, 1])
def test_an_idle_node_hears_any_one_source(rig, context, sender):
    rig.configure(readout={"source_timeout_s": 0.2})
    rig.serve()
    sources = [PlainSource(context, address) for address in rig.sources]
    time.sleep(1.5)
    sources[sender].send(record(1))
    assert Dealer(context, rig.results).events(1) == "1:missing_source"


def test_a_batch_moves_on_from_a_silent_consumer(rig, context):
    rig.configure(sources=1)
    rig.serve()
    PlainSource(context, rig.sources[0]).send(record(1))
    frozen = Dealer(context, rig.results)
    held = frozen.take(acknowledge=False)
    assert Dealer(context, rig.results).take().header["id"] == held.header["id"]


@pytest.mark.parametrize("delay", [0, 0.05, 0.3])
def test_sigterm_at_any_moment_drains_and_loses_nothing(rig, delay):
    rig.configure(slices=4)
    events = rig.write_events(600)
    rig.record()
    node = rig.serve()
    emulator = rig.start("emulate", "--rate", 1000, events)
    eventually(lambda: delay == 0 or node.metric("events_acknowledged_total") > 0)
    time.sleep(delay)
    assert node.stop() == 0
    assert delay == 0 or "not acknowledged" not in node.log()
    node.start()
    assert emulator.wait() == 0
    assert rig.dumped("strip_clusters") == rig.processed("strip_clusters")


def test_record_survives_a_link_that_keeps_breaking(rig):
    rig.configure(engine={"batch_events": 1})
    wire = Wire(rig.results)
    rig.serve()
    recorder = rig.record("--set", f"results.bind={wire.address}")
    emulator = rig.start("emulate", "--events", 20_000, "--rate", 5000, "--occupancy", 0.01)
    for _ in range(25):
        time.sleep(0.2)
        wire.cut()
    assert recorder.popen.poll() is None, recorder.log()
    assert emulator.wait() == 0
    assert rig.dumped("events").count("\n") == 20_001
    wire.close()


def test_the_tap_carries_samples_and_metrics(rig, context):
    rig.configure()
    rig.serve()
    rig.record()
    rig.start("emulate", "--rate", 100)
    assert len(next(trigfarm.watch(rig.tap, timeout=30)).table("strip_clusters")) > 0
    monitor = context.socket(zmq.SUB)
    monitor.subscribe(b"metrics")
    monitor.connect(rig.tap)
    assert monitor.poll(30_000)
    metrics = json.loads(monitor.recv_multipart()[1])
    assert metrics["events"]["received"] > 0 and "kernels" in metrics["latency"]["stages"]
    assert "results: run 1 lumi 1" in rig.run("tail", "--count", 4).stdout
    assert rig.run("tail", "--count", 1, "--table", "strip_clusters").stdout.startswith("run,lumi,event,det_id,")


def test_a_client_without_a_listed_key_can_neither_read_nor_acknowledge(rig, context):
    for name in ("node", "friend", "stranger"):
        run("keygen", rig.folder / name)
    assert (rig.folder / "node.key").stat().st_mode & 0o077 == 0
    rig.configure(security={"secret_key": "node.key", "allow": ["friend.pub"]})
    node = rig.serve()
    emulator = rig.start("emulate", "--rate", 20)
    friend, stranger = (trigfarm.Keys(rig.folder / f"{n}.key", rig.folder / "node.pub") for n in ("friend", "stranger"))
    reader = trigfarm.consume(rig.results, group="default", keys=friend, timeout=30)
    held = next(reader)  # Not acknowledged until the next is asked for.
    next(trigfarm.watch(rig.tap, keys=friend, timeout=30))

    for keys in (None, stranger):
        assert list(trigfarm.consume(rig.results, group="default", keys=keys, timeout=0.7)) == []
        assert list(trigfarm.watch(rig.tap, keys=keys, timeout=0.7)) == []
        to_node, to_source = context.socket(zmq.DEALER), context.socket(zmq.XSUB)
        for intruder, address, frames in (
            (to_node, rig.results, [b"ack", held.header["id"].encode()]),
            (to_source, rig.sources[0], [b"\x01TFD1"]),
        ):
            if keys:
                intruder.curve_secretkey = keys.secret.read_bytes().strip()
                intruder.curve_publickey = (rig.folder / "stranger.pub").read_bytes().strip()
                intruder.curve_serverkey = keys.node.read_bytes().strip()
            intruder.connect(address)
            with contextlib.suppress(zmq.Again):  # It may be refused already.
                intruder.send_multipart(frames, zmq.DONTWAIT)
        assert not to_source.poll(500)
    assert node.metric("events_acknowledged_total") == 0
    assert node.metric("refused_clients_total") > 0
    next(reader)
    eventually(lambda: node.metric("events_acknowledged_total") > 0)
    assert emulator.popen.poll() is None
