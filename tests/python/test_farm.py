"""Nodes on a real etcd. With --long, the chaos and memory tests run at full length."""

import hashlib
import json
import random
import signal
import subprocess
import time

import pytest

import trigfarm
from rig import PROGRAM, Wire, eventually, fetch, free_port, tcp, tool


def start_etcd(rig):
    port, peer = free_port(), f"http://127.0.0.1:{free_port()}"
    url = f"http://127.0.0.1:{port}"
    command = [tool("etcd-server", "etcd"), "--data-dir", rig.folder / "etcd", "--initial-cluster", f"default={peer}"]
    command += ["--listen-client-urls", url, "--advertise-client-urls", url]
    etcd = rig.spawn(*command, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer)
    eventually(lambda: fetch(port, "/health"))
    rig.change(farm={"etcd": [url]})
    return etcd


def test_the_benchmark_runs_a_farm_of_its_own(rig):
    rig.configure()
    start_etcd(rig)
    (url,) = rig.tables.pop("farm")["etcd"]
    rig.change()
    result = rig.run("bench", "daemon", "--nodes", 2, "--etcd", url, "--seconds", 0.5, "--no-limit", "--json")
    assert json.loads(result.stdout)["verified_events"] > 0
    assert result.stderr.count("has 2 node(s), and this one has 2 of its 4 slices") == 2


def join(rig, name, *settings, results=None):
    port, results = free_port(), results or tcp()
    own = (f"farm.node={name}", f"results.bind={results}", "results.tap=''", f"monitoring.listen='127.0.0.1:{port}'")
    node = rig.serve(*own, *settings, port=port)
    node.results = results
    return node


def shares(*nodes):
    """How many slices each has, once every slice has one owner."""
    owned = [node.status()["slices"] for node in nodes]
    return [len(own) for own in owned] if sorted(s for own in owned for s in own) == list(range(8)) else None


def digest(*arguments):
    with subprocess.Popen([PROGRAM, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        found = hashlib.file_digest(process.stdout, "sha256").hexdigest()
    assert process.returncode == 0
    return found


def test_nodes_join_and_leave_in_mid_run_and_keep_their_slices_while_etcd_is_down(rig):
    rig.configure(slices=8)
    etcd = start_etcd(rig)
    first = join(rig, "first")
    rig.record()
    emulator = rig.start("emulate", "--rate", 300, "--occupancy", 0.1)
    eventually(lambda: shares(first) == [8])
    second = join(rig, "second", "farm.weight=3")
    eventually(lambda: shares(first, second) == [2, 6])

    etcd.signal(signal.SIGSTOP)
    eventually(lambda: first.metric("etcd_down") == 1)
    assert "keeps its slices" in first.status()["warnings"][0]
    before = first.metric("events_acknowledged_total")
    time.sleep(4)  # Beyond the leases.
    etcd.signal(signal.SIGCONT)
    eventually(lambda: first.metric("etcd_down") == 0)
    assert shares(first, second) == [2, 6] and first.metric("events_acknowledged_total") > before

    assert second.stop() == 0
    eventually(lambda: shares(first) == [8])
    assert emulator.stop() == 0
    sent = int(emulator.log().split(" events were sent and acknowledged")[0].split()[-1])
    assert [int(line.split(",")[0]) for line in rig.dumped("events").splitlines()[1:]] == list(range(1, sent + 1))
    assert rig.dumped("faults") == "event,fed,fault\n"


def test_the_slices_of_a_dead_node_flow_again(rig, long):
    rig.configure(slices=8)
    start_etcd(rig)
    survivor, victim = join(rig, "survivor"), join(rig, "victim")
    rig.start("emulate", "--rate", 1000, "--occupancy", 0.1)
    batches = trigfarm.consume(survivor.results, victim.results, group="default", timeout=30)
    delays = []
    for _ in range(10 if long else 1):
        eventually(lambda: shares(survivor, victim) == [4, 4])
        orphans = set(victim.status()["slices"])
        next(batch for batch in batches if batch.header["node"] == "victim")
        victim.kill()
        died, died_ns = time.monotonic(), time.time_ns()
        while orphans:
            batch = next(batches)
            if batch.header["node"] == "survivor" and any(batch.columns["events.source_time_ns"] > died_ns):
                orphans.discard(batch.header["slice"])
        delays.append(time.monotonic() - died)
        victim.start()
    print("seconds until all its slices flowed again:", [round(delay, 2) for delay in delays])
    assert not long or max(delays) < 5


def test_chaos_loses_no_event(rig, long):
    total, faults, rate = (1_000_000, 200, 4000) if long else (20_000, 14, 1200)
    rig.configure(slices=8, engine={"threads": 1})
    etcd = start_etcd(rig)
    model = ("--feds", 2, "--occupancy", 0.02, "--distinct", 1000, "--events-per-lumi", total // 7)
    events = rig.write_events(total, *model)
    wires = [Wire(source) for source in rig.sources]
    sources = f"readout.sources={[wire.address for wire in wires]}"
    nodes = []
    for name in "abc":
        wires.append(Wire(results := tcp()))
        nodes.append(join(rig, name, sources, f"farm.advertise={wires[-1].address}", results=results))
    recorders = [rig.record(folder=f"out/{name}") for name in "ab"]
    emulator = rig.start("emulate", "--rate", rate, "--events", total, *model)

    chance = random.Random(5)
    kinds = [(victims, blow) for victims in (nodes, recorders, [etcd]) for blow in (signal.SIGKILL, signal.SIGSTOP)]
    kinds += [(wires, None)]
    hurt = {}  # When and how each victim recovers.

    def recover(until):
        for victim, (due, blow) in list(hurt.items()):
            if due <= until:
                del hurt[victim]
                victim.start() if blow == signal.SIGKILL else victim.signal(signal.SIGCONT)

    start = time.monotonic()
    for number in range(faults):
        victims, blow = kinds[number % len(kinds)] if number < len(kinds) else chance.choice(kinds)
        victim, down_for = chance.choice(victims), chance.choice([0.1, 0.5, 2, 4.5])
        while time.monotonic() < start + 0.9 * total / rate * (number + 1) / faults:
            recover(time.monotonic())
            time.sleep(0.05)
        assert emulator.popen.poll() is None, "the run ended before the faults did"
        if blow is None:
            victim.cut()
            continue
        if victim in hurt:
            recover(hurt[victim][0])
        assert victim.popen.poll() is None, f"{victim.log_path.name} died by itself"
        victim.kill() if blow == signal.SIGKILL else victim.signal(blow)
        hurt[victim] = (time.monotonic() + down_for, blow)
    recover(float("inf"))

    assert emulator.wait(600) == 0
    for wire in wires:
        wire.close()
    for table in ("strip_clusters", "faults", "events"):
        processed = digest("process", "--config", rig.config, "--backend", "cpu", "--ids", "--table", table, events)
        assert digest("dump", "--ids", "--table", table, rig.folder / "out") == processed
    events.unlink()


def test_a_stalled_consumer_stops_the_flow_with_flat_memory_and_no_loss(rig, long):
    rig.configure(slices=4, readout={"source_timeout_s": 2, "buffer_mib": 4}, results={"pool_mib": 4})
    node, recorder, emulator = rig.serve(), rig.record(), rig.start("emulate", "--budget-mib", 16, "--rate", 5000)
    eventually(lambda: node.metric("events_acknowledged_total") > 0)
    recorder.signal(signal.SIGSTOP)

    def standstill():
        before = (node.metric("received_bytes_total"), node.metric("events_built_total"))
        time.sleep(1)
        return before if before == (node.metric("received_bytes_total"), node.metric("events_built_total")) else None

    counts, memory = eventually(standstill), node.memory_mib()
    time.sleep(60 if long else 2)
    assert standstill() == counts and fetch(node.port, "/healthz") == "ok\n"
    print(f"resident MiB while stalled: {memory:.1f}, then {node.memory_mib():.1f}")
    assert not long or node.memory_mib() < memory + 4
    recorder.signal(signal.SIGCONT)
    eventually(lambda: node.metric("events_built_total") > counts[1])
    assert emulator.stop() == 0
    assert rig.dumped("faults") == "event,fed,fault\n"
    assert f"{rig.dumped('events').count(chr(10)) - 1} events were sent and acknowledged" in emulator.log()


def test_memory_is_flat_over_a_soak_with_reloads(rig, long):
    if not long:
        pytest.skip("needs --long")
    rig.configure(4, 4, ("strips", "ecal", "hgcal"), scale=0.02)
    node = rig.serve()
    rig.start("emulate", "--rate", 100, "--inject", "corrupt=0.01,late=0.001,duplicate=0.001")
    gain = rig.folder / "conditions/strips/gain.csv"
    sound = gain.read_text()
    start, readings = time.monotonic(), []
    for _ in trigfarm.consume(rig.results, group="default", timeout=30):
        if time.monotonic() - start >= 10 * len(readings):
            readings.append(node.memory_mib())
            gain.write_text(sound + ("nan\n" if len(readings) % 2 else ""))
            node.signal(signal.SIGHUP)
        if len(readings) > 60:
            break
    print("resident MiB each minute:", [round(reading) for reading in readings[::6]])
    assert node.metric("reloads_total") == 30 <= node.metric("failed_reloads_total")
    assert max(readings[30:]) < 1.1 * max(readings[:30])
