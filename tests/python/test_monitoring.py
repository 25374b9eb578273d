import html
import re
import shutil
import signal
import socket
import subprocess

import pytest

from rig import ROOT, eventually, fetch, tool

PROMTOOL = tool("prometheus", "promtool")
AWKWARD_NAME = '<img src=x onerror="document.title=1">\\"\n'


def test_metrics_are_clean_and_the_books_balance(rig):
    rig.configure(slices=2, results={"groups": [AWKWARD_NAME]})
    node = rig.serve()
    rig.record()
    assert rig.start("emulate", "--events", 500, "--events-per-lumi", 200, "--inject", "corrupt=0.1").wait() == 0
    metrics = fetch(node.port, "/metrics")
    checked = subprocess.run([PROMTOOL, "check", "metrics"], input=metrics, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    series = [line.rsplit(" ", 1)[0] for line in metrics.splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))
    for name in ("built_total", "published_total", "acknowledged_total"):
        assert node.metric(f"events_{name}") == 500
    assert node.metric('event_latency_seconds_bucket{le="+Inf"}') == node.metric("event_latency_seconds_count") == 500

    status = node.status()
    assert [(s["lumi"], s["built"], s["published"], s["acknowledged"]) for s in status["sections"]] == [
        (lumi, count, count, count) for lumi, count in ((1, 200), (2, 200), (3, 100))
    ]
    recorded = rig.dumped("faults").count("bad_fed_crc")
    assert status["faults"]["bad_fed_crc"] == node.metric('faults_total{fault="bad_fed_crc"}') == recorded > 0
    assert status["worst_feds"][0]["fault"] == "bad_fed_crc"
    assert "500 built, 500 published, 500 acknowledged" in rig.run("status").stdout
    assert all(re.match(r"\d\d:\d\d:", line) for line in node.log().splitlines()), "a name has forged a log line"


def test_the_alert_rules_fire_and_name_real_metrics(rig):
    subprocess.run([PROMTOOL, "test", "rules", ROOT / "tests/alerts_test.yml"], check=True)
    metrics = fetch(rig.configure().serve().port, "/metrics")
    for name in re.findall(r"trigfarm_\w+", (ROOT / "packaging/alerts.yml").read_text()):
        assert f"# TYPE {name} " in metrics


def test_status_says_who_holds_things_up(rig):
    rig.configure()
    node = rig.serve()
    eventually(lambda: node.status()["summary"] == "the group 'default' has no consumer")
    recorder = rig.record()
    rig.start("emulate", "--rate", 50, "--set", f"readout.sources=['{rig.sources[0]}']")
    eventually(lambda: f"for source 1 ({rig.sources[1]})" in node.status()["summary"])
    rig.change(readout={"masked_sources": [1]})
    node.signal(signal.SIGHUP)
    eventually(lambda: "nothing holds them up" in node.status()["summary"])
    recorder.signal(signal.SIGSTOP)
    eventually(lambda: "the consumer of the group 'default' is slow" in node.status()["summary"])
    assert fetch(node.port, "/healthz") == "ok\n", "being held up is not being hung"


def test_http_is_read_only_and_bounded(rig):
    port = rig.configure().serve().port

    def status_of(request):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(request)
            return int(connection.recv(100).split()[1])

    assert status_of(b"POST /status HTTP/1.1\r\nContent-Length: 0\r\n\r\n") == 405
    assert status_of(b"GET /../../etc/passwd HTTP/1.1\r\n\r\n") == 404
    assert status_of(b"GET / HTTP/1.1\r\nX: " + b"x" * 9000 + b"\r\n\r\n") == 431
    idle = [socket.create_connection(("127.0.0.1", port), timeout=30) for _ in range(100)]
    assert fetch(port, "/healthz") == "ok\n"
    assert all(connection.recv(100) == b"" for connection in idle)


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no browser")
def test_the_page_shows_the_node_in_a_browser_and_keeps_text_as_text(rig):
    rig.configure(detectors=("strips", "ecal", "hgcal"))
    rig.change(farm={"node": AWKWARD_NAME, "etcd": [rig.tap.replace("tcp", "http")]})
    stranded = rig.serve("results.tap=''")
    eventually(lambda: "etcd is down" in stranded.status()["warnings"][-1])

    def page():
        command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        command += [f"--user-data-dir={rig.folder}/browser", "--virtual-time-budget=900", "--dump-dom"]
        return subprocess.run(
            [*command, f"http://127.0.0.1:{rig.port}/"], capture_output=True, text=True, timeout=120
        ).stdout

    shown = page()
    assert html.escape(AWKWARD_NAME.strip(), quote=False) in shown and "<img" not in shown and "etcd is down" in shown
    stranded.stop()

    del rig.tables["farm"]
    rig.change()
    node = rig.serve()
    rig.record()
    rig.start("emulate", "--rate", 50)
    eventually(lambda: "nothing holds them up" in node.status()["summary"])
    shown = page()
    for words in ("events/s", rig.sources[1], "Latency in the node", "Strip cluster charge", "HGCal hit time"):
        assert words in shown
    charge = re.search(r'Strip cluster charge.*?points="([^"]+)"', shown)[1]
    assert len({point.split(",")[1] for point in charge.split()}) > 10, "the histogram is flat"
