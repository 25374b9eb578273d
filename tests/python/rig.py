"""Real processes on loopback, for the tests."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("TRIGFARM", str(ROOT / "build/trigfarm"))
BACKEND = os.environ.get("TRIGFARM_BACKEND", "cpu")
# Below the kernel's own range, so that no outgoing connection takes the port of a process that is being restarted.
_ports = iter(range(10_000 + 2000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw9")[2:]), 32_000))


def tool(package, name):
    return str(ROOT / "build-tools" / package / "usr/bin" / name)


def free_port():
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("no free port")


def tcp(port=None):
    return f"tcp://127.0.0.1:{port or free_port()}"


def eventually(condition, seconds=60):
    """The first true value of `condition`; a server that is not up yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.02)
    raise AssertionError(f"still false after {seconds} s")


def fetch(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=10) as reply:
        return reply.read().decode()


def run(*arguments, status=0):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done


class Process:
    def __init__(self, command, log):
        self.command, self.log_path = [str(word) for word in command], log
        self.start()

    def start(self):
        with self.log_path.open("a") as log:
            self.popen = subprocess.Popen(self.command, stdout=log, stderr=log, stdin=subprocess.DEVNULL)

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, seconds=90):
        return self.popen.wait(seconds)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def log(self):
        return self.log_path.read_text()

    def memory_mib(self):
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.popen.pid}/status").read_text())[1]) / 1024


class Node(Process):
    def __init__(self, command, log, port):
        self.port = port
        super().__init__(command, log)

    def status(self):
        return json.loads(fetch(self.port, "/status"))

    def metric(self, name):
        return float(re.search(rf"^trigfarm_{re.escape(name)} (\S+)$", fetch(self.port, "/metrics"), re.MULTILINE)[1])


class Rig:
    """A folder with a configuration and small generated conditions, and the processes that use them."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "trigfarm.toml"
        self.processes = []

    def configure(self, sources=2, slices=1, detectors=("strips",), scale=0.005, **tables):
        self.sources = [tcp() for _ in range(sources)]
        self.port = free_port()
        self.tables = {
            "readout": {"sources": self.sources, "slices": slices, "source_timeout_s": 30},
            "results": {"bind": tcp(), "tap": tcp(), "pool_mib": 64},
            "monitoring": {"listen": f"127.0.0.1:{self.port}"},
            "engine": {"lanes": 2, "streams": 2},
        } | {detector: {} for detector in detectors}
        self.change(**tables)
        self.results, self.tap = self.tables["results"]["bind"], self.tables["results"]["tap"]
        self.run("conditions", "generate", "--scale", scale)
        return self

    def change(self, **tables):
        for name, keys in tables.items():
            self.tables[name] = self.tables.get(name, {}) | keys
        lines = [
            line
            for name, keys in self.tables.items()
            for line in (f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
        ]
        self.config.write_text("\n".join(lines))

    def run(self, *arguments, status=0):
        return run(*arguments, "--config", self.config, status=status)

    def _log(self, name):
        return self.folder / f"{len(self.processes)}-{Path(str(name)).name}.log"

    def spawn(self, *command):
        self.processes.append(Process(command, self._log(command[0])))
        return self.processes[-1]

    def start(self, *arguments):
        return self.spawn(PROGRAM, *arguments, "--config", self.config)

    def serve(self, *settings, port=None):
        command = [PROGRAM, "serve", "--config", self.config, "--backend", BACKEND]
        command += [word for setting in settings for word in ("--set", setting)]
        node = Node(command, self._log("serve"), port or self.port)
        self.processes.append(node)
        eventually(lambda: fetch(node.port, "/readyz"))
        return node

    def record(self, *options, folder="out"):
        return self.start("record", "--out", self.folder / folder, *options)

    def write_events(self, count, *options, name="events.raw"):
        self.run("emulate", "--events", count, "--out", self.folder / name, *options)
        return self.folder / name

    def processed(self, table, *files):
        return self.run(
            "process", "--backend", BACKEND, "--table", table, *(files or [self.folder / "events.raw"])
        ).stdout

    def dumped(self, table, folder="out"):
        return run("dump", "--table", table, self.folder / folder).stdout

    def close(self):
        for process in self.processes:
            process.kill()
            print(f"--- {process.log_path.name}\n{process.log()[-3000:]}")


class Wire:
    """Forwards a TCP port to another, until it is cut."""

    def __init__(self, target):
        self.target = int(target.rsplit(":", 1)[1])
        self.listener = socket.create_server(("127.0.0.1", free_port()))
        self.address = tcp(self.listener.getsockname()[1])
        self.open = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    near.close()
                    continue
                for source, sink in ((near, far), (far, near)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.open.add(source)
                    threading.Thread(target=self._pump, args=(source, sink), daemon=True).start()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                sink.sendall(data)
        self._hang_up([source, sink])
        self.open.discard(source)

    @staticmethod
    def _hang_up(ends):
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self._hang_up(list(self.open))

    def close(self):
        self._hang_up([self.listener, *self.open])
