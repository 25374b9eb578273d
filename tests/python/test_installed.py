"""The installed product: its library, and its units under a real systemd."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from rig import ROOT, eventually, run, tool

BUILD = Path(os.environ.get("TRIGFARM_BUILD", ROOT / "build"))
UNITS = ["trigfarm.service", "trigfarm-emulate.service", "trigfarm-record.service"]


def shell(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def test_the_units_are_valid_and_hardened(tmp_path):
    shell("cmake", "--install", BUILD, "--prefix", tmp_path)
    for unit in UNITS:
        path = tmp_path / "lib/systemd/system" / unit
        shell("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", path)
        shell("systemd-analyze", "security", "--offline=true", "--threshold=30", path)


def test_a_downstream_program_builds_with_find_package_and_reads_results(rig):
    example = ROOT / "examples/count_clusters"
    assert len((example / "main.cpp").read_text().splitlines()) < 40
    shell("cmake", "--install", BUILD, "--prefix", rig.folder / "prefix")
    shell(
        "cmake", "-S", example, "-B", rig.folder / "example", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={rig.folder}/prefix"
    )
    shell("cmake", "--build", rig.folder / "example")

    rig.configure()
    events = rig.write_events(20)
    clusters = [line.split(",") for line in rig.processed("strip_clusters").splitlines() if line.startswith("20,")]
    expected = f"20 {len(clusters)} {sum(int(adc) for row in clusters for adc in row[3].split())}"
    for address in (rig.results, f"ipc://{rig.folder}/socket"):
        node, emulator = rig.serve(f"results.bind={address}"), rig.start("emulate", events)
        assert shell(rig.folder / "example/count_clusters", address, "default", 20).splitlines()[-1] == expected
        assert emulator.wait() == 0
        node.kill()


class Machine:
    """A real systemd in a container, on this machine's /usr, with no network but loopback."""

    def __init__(self, rig, root, mounts):
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        (root / "usr/lib").mkdir(parents=True)
        shutil.copy("/usr/lib/os-release", root / "usr/lib")
        (root / "etc/machine-id").write_text(uuid.uuid4().hex)
        trees = [Path("/sys/fs/cgroup", name) for name in ("unified", "systemd", "")]
        self.groups = [tree / f"trigfarm-test-{uuid.uuid4().hex}" for tree in trees if (tree / "cgroup.procs").exists()]
        for group in self.groups:
            group.mkdir()
        enter = "".join(f"echo 0 >{group}/cgroup.procs; " for group in self.groups)
        command = ["systemd-nspawn", "-D", root, *mounts, "--private-network", "--register=no", "--keep-unit"]
        command += ["--link-journal=no", "--console=pipe", "-b", "systemd.unit=basic.target"]
        self.container = rig.spawn("sh", "-c", enter + 'exec "$@"', "sh", *command)
        self.init = None

    def has_booted(self):
        found = subprocess.run(["pgrep", "-P", str(self.container.popen.pid), "-x", "systemd"], capture_output=True)
        self.init = found.stdout.decode().strip()
        probe = ["nsenter", "-t", self.init, "-a", "systemctl", "-q", "is-active", "basic.target"]
        return self.init and subprocess.run(probe, capture_output=True).returncode == 0

    def run(self, *command):
        return shell("nsenter", "-t", self.init, "-a", *command)

    def show(self, name, unit="trigfarm"):
        return self.run("systemctl", "show", "--value", "-p", name, unit)

    def fetch(self, url):
        code = f"import urllib.request as u; print(u.build_opener(u.ProxyHandler({{}})).open({url!r}).read().decode())"
        done = subprocess.run(["nsenter", "-t", self.init, "-n", sys.executable, "-c", code], capture_output=True)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def close(self):
        self.container.stop()
        for group in self.groups:
            subprocess.run(["find", group, "-depth", "-type", "d", "-delete"])


@pytest.fixture(params=["deb", "cmake"])
def machine(request, rig):
    if os.geteuid() != 0 or not shutil.which("systemd-nspawn"):
        pytest.skip("a real systemd needs root and systemd-nspawn")
    root, files = rig.folder / "root", rig.folder / "files"
    (root / "etc/systemd/system").mkdir(parents=True)
    if request.param == "deb":
        shell("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", rig.folder / "deb")
        shell("dpkg", "-x", *(rig.folder / "deb").glob("*.deb"), files)
        shutil.copytree(files / "etc", root / "etc", dirs_exist_ok=True)
        mounts, config = [f"--overlay-ro=/usr:{files}/usr:/usr"], root / "etc/trigfarm/trigfarm.toml"
    else:
        shell("cmake", "--install", BUILD, "--prefix", "/opt/trigfarm", env=os.environ | {"DESTDIR": str(root)})
        shutil.copytree(root / "opt/trigfarm/lib/systemd/system", root / "etc/systemd/system", dirs_exist_ok=True)
        mounts, config = ["--bind-ro=/usr"], root / "opt/trigfarm/etc/trigfarm/trigfarm.toml"
    run("conditions", "generate", "--config", config, "--scale", 0.005)
    try:
        made = Machine(rig, root, mounts)
    except OSError as error:
        pytest.skip(f"a real systemd cannot start here: {error}")
    with contextlib.closing(made):
        eventually(lambda: made.container.popen.poll() is not None or made.has_booted())
        if made.container.popen.poll() is not None:
            pytest.skip(f"a real systemd cannot start here: {made.container.log()}")
        made.results = root / "var/lib/private/trigfarm/results"
        yield made
        print(made.run("journalctl", "-u", "trigfarm*"))


def test_the_service_is_scraped_reloads_and_survives_a_kill_and_a_hang(machine, rig):
    def status():
        return machine.fetch("http://127.0.0.1:5780/status")

    def flows():
        return (now := status()) and now["events"]["acknowledged"] > 20

    machine.run("systemctl", "start", *UNITS)
    eventually(flows)
    eventually(lambda: "events/s" in machine.show("StatusText"))

    scrape = {"job_name": "trigfarm", "scrape_interval": "1s", "static_configs": [{"targets": ["127.0.0.1:5780"]}]}
    settings = {"rule_files": [str(ROOT / "packaging/alerts.yml")], "scrape_configs": [scrape]}
    (rig.folder / "prometheus.yml").write_text(json.dumps(settings))
    options = [f"--config.file={rig.folder}/prometheus.yml", f"--storage.tsdb.path={rig.folder}/prometheus"]
    options += ["--web.listen-address=127.0.0.1:9090"]
    rig.spawn("nsenter", "-t", machine.init, "-n", tool("prometheus", "prometheus"), *options)

    machine.run("systemctl", "reload", "trigfarm")
    eventually(lambda: status()["conditions"]["reloads"] == 1)
    query = "http://127.0.0.1:9090/api/v1/query?query=trigfarm_events_published_total>0"
    eventually(lambda: (reply := machine.fetch(query)) and reply["data"]["result"])

    for restarts, blow in enumerate(("SIGKILL", "SIGSTOP"), start=1):
        machine.run("systemctl", "kill", "--signal", blow, "trigfarm")
        eventually(lambda restarts=restarts: machine.show("NRestarts") == str(restarts), 120)
        eventually(flows)
    assert "Watchdog timeout" in machine.run("journalctl", "-u", "trigfarm")
    warnings = machine.run("journalctl", "-u", "trigfarm", "-p", "warning")
    assert "conditions " not in warnings and "conditions " in machine.run("journalctl", "-u", "trigfarm", "-p", "info")

    machine.run("systemctl", "stop", "trigfarm-emulate")
    machine.run("systemctl", "stop", *UNITS)
    assert [machine.show("Result", unit) for unit in UNITS] == ["success"] * 3
    numbers = [int(line.split(",")[0]) for line in run("dump", "--table", "events", machine.results).stdout.split()[1:]]
    assert numbers == list(range(1, len(numbers) + 1))
    assert f"{len(numbers)} events were sent and acknowledged" in machine.run("journalctl", "-u", "trigfarm-emulate")
    assert run("dump", "--table", "faults", machine.results).stdout == "event,fed,fault\n"
