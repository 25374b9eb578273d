import json
import os
import pty
import shutil
import signal
import subprocess

import pytest

from rig import BACKEND, PROGRAM, eventually, run

ALL = ("strips", "ecal", "hgcal")
TABLES = ["strip_clusters", "strip_digis", "ecal_hits", "ecal_digis", "hgcal_hits", "hgcal_digis", "faults"]


@pytest.mark.parametrize("batch_events", [1, 7, 4096])
def test_a_live_run_of_three_detectors_gives_the_tables_of_process(rig, batch_events):
    results = {"tables": TABLES, "all_columns": True}
    rig.configure(4, 4, ALL, results=results, engine={"batch_events": batch_events})
    events = rig.write_events(70, "--events-per-lumi", 30)
    rig.serve()
    recorder = rig.record("--events", 70)
    assert rig.start("emulate", events).wait() == 0
    assert recorder.wait() == 0
    for table in TABLES:
        assert rig.dumped(table) == rig.processed(table)
        assert table == "faults" or len(rig.dumped(table)) > 10_000


def test_record_writes_a_run_folder_that_can_be_followed(rig):
    rig.configure(2, 2, results={"tables": ["strip_clusters", "raw"]})
    events = rig.write_events(200, "--events-per-lumi", 80, "--run", 7)
    rig.serve()
    recorder = rig.record("--raw")
    assert rig.start("emulate", events).wait() == 0
    folder = rig.folder / "out/run000007"
    eventually((folder / "run000007_ls0000_EoR.jsn").exists)
    assert recorder.stop() == 0
    files = sorted(folder.glob("*.raw"))
    assert [file.name[10:] for file in files] == [f"ls000{lumi}_index000000.raw" for lumi in (1, 2, 3)]
    assert json.loads((folder / "run000007_ls0003_EoLS.jsn").read_text())["data"][0] == "40"
    assert sorted(rig.processed("strip_clusters", *files).split("\n")) == sorted(
        rig.dumped("strip_clusters").split("\n")
    )

    growing = rig.folder / "growing"
    growing.mkdir()
    rig.record(folder="again")
    follower = rig.start("emulate", "--follow", growing)
    for file, total in zip(files, (80, 160, 200)):
        file.rename(growing / file.name)
        eventually(
            lambda total=total: (rig.folder / "again").exists()
            and rig.dumped("events", "again").count("\n") == total + 1
        )
    shutil.copy(folder / "run000007_ls0000_EoR.jsn", growing)
    assert follower.wait() == 0
    assert rig.dumped("strip_clusters", "again") == rig.processed("strip_clusters")


def test_record_waits_on_a_full_disk_and_loses_nothing(rig):
    rig.configure(engine={"batch_events": 4})
    events = rig.write_events(300)
    disk = rig.folder / "out"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", disk]).returncode != 0:
        pytest.skip("cannot mount a small file system")
    try:
        node, recorder, emulator = rig.serve(), rig.record(), rig.start("emulate", events)
        eventually(lambda: "until there is room" in recorder.log())
        recorder.kill()
        assert node.metric("events_acknowledged_total") <= rig.dumped("events").count("\n") - 1 < 300
        recorder.start()
        eventually(lambda: recorder.log().count("until there is room") == 2)
        subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
        assert emulator.wait() == 0
        assert recorder.stop() == 0
        dumped = run("dump", "--table", "strip_clusters", disk)
        assert dumped.stdout == rig.processed("strip_clusters")
        assert "repeats" not in dumped.stderr
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_reload_changes_constants_and_masks_or_is_refused(rig):
    rig.configure(scale=0.02)
    node = rig.serve()
    rig.record()
    rig.start("emulate", "--rate", 100, "--feds", 7)
    eventually(lambda: node.status()["silent_feds"][:1] == [57])
    before = node.status()["conditions"]["digest"]

    gain = rig.folder / "conditions/strips/gain.csv"
    sound = gain.read_text()
    gain.write_text(sound + "369098784,9,1\n")
    node.signal(signal.SIGHUP)
    eventually(lambda: node.metric("last_reload_failed") == 1)
    assert "gain.csv:" in node.status()["warnings"][0] and "gain.csv:" in node.log()
    assert node.status()["conditions"]["digest"] == before

    gain.write_text(sound)
    cabling = rig.folder / "conditions/strips/cabling.csv"
    cabled = cabling.read_text()
    cabling.write_text(cabled.split("\n")[0] + "\n")
    node.signal(signal.SIGHUP)
    eventually(lambda: "would read no FED" in node.status()["conditions"]["reload_error"])

    cabling.write_text(cabled)
    rig.change(readout={"masked_sources": [1], "masked_feds": [50]})
    node.signal(signal.SIGHUP)
    eventually(lambda: node.status()["silent_feds"][:3] == [51, 53, 55])
    status = node.status()
    assert status["sources"][1]["state"] == "masked" and status["faults"] == {} and status["warnings"] == []
    assert status["conditions"]["digest"] != before
    assert status["conditions"]["digest"] in rig.run("conditions", "list").stdout


def test_bad_files_get_one_message_and_a_failure(rig):
    rig.configure()
    events = rig.write_events(3)
    whole = rig.processed("strip_clusters")
    damaged = rig.folder / "damaged.raw"
    damaged.write_bytes(events.read_bytes() + b"\x09" * 40)
    done = rig.run("process", "--backend", BACKEND, "--table", "strip_clusters", damaged, status=1)
    assert done.stdout == whole
    assert (
        done.stderr.count("\n") == 1 and f"damaged.raw: byte {events.stat().st_size}: FRD event version" in done.stderr
    )

    damaged.write_bytes(events.read_bytes()[:-9])
    assert rig.processed("faults", damaged) == "event,fed,fault\n3,-1,truncated_event\n"
    assert "event 3 of the file has the fault truncated_event" in rig.run("emulate", damaged, status=1).stderr
    assert "nothing.raw: cannot open" in rig.run("process", "--table", "faults", "nothing.raw", status=1).stderr
    assert "needs the table [ecal]" in rig.run("process", "--table", "ecal_hits", events, status=1).stderr
    assert "not a trigfarm result file" in run("dump", "--table", "faults", events, status=1).stderr
    assert "holds files already" in rig.run("conditions", "generate", status=1).stderr
    command = [PROGRAM, "process", "--config", rig.config, "--table", "events", events]
    with open("/dev/full", "w") as full:
        assert "cannot write" in subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True).stderr


def test_an_absent_gpu_is_never_a_silent_fallback(rig, monkeypatch):
    rig.configure()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "no usable GPU" in rig.run("serve", "--backend", "gpu", status=1).stderr
    checked = rig.run("check")
    assert "auto chose the CPU" in checked.stderr and checked.stdout.endswith("ok\n")


def test_a_second_node_cannot_take_an_ipc_socket(rig):
    rig.configure(results={"bind": "ipc://results"})
    rig.serve()
    assert "another process has it" in rig.run("serve", "--backend", "cpu", status=1).stderr


def test_exported_conditions_load_as_the_same_and_compare_equal(rig):
    rig.configure(detectors=("strips", "ecal"))
    rig.run("conditions", "export", "--out", rig.folder / "copy")
    other = rig.folder / "other.toml"
    other.write_text("[strips]\n[ecal]\n[conditions]\npath = 'copy'\n")
    assert run("conditions", "list", "--config", other).stdout == rig.run("conditions", "list").stdout
    assert rig.run("conditions", "compare", "--with", other).stdout == ""

    (rig.folder / "copy/ecal/constants.csv").write_text("adc_to_gev,time_offset\n0.5,0.25\n")
    differences = rig.run("conditions", "compare", "--with", other, status=1).stdout
    assert differences == "first,ecal/constants,0.004884,0.25\nsecond,ecal/constants,0.5,0.25\n"
    assert "fed,channel,det_id\n2610,0,838861313\n" in rig.run("conditions", "show", "0x32000201").stdout


def test_a_pedestal_run_becomes_a_calibration_file_that_loads(rig):
    rig.configure(detectors=("hgcal",), scale=0.0002)
    events = rig.write_events(40, "--pedestals", "--distinct", 40)
    rig.change(hgcal={"calibration": "", "digis_only": ["*"]})
    assert rig.processed("hgcal_hits").count("\n") == 1
    rig.run("conditions", "pedestals", "--backend", BACKEND, "--out", rig.folder / "conditions/hgcal/new.json", events)
    rig.change(hgcal={"calibration": "new.json", "digis_only": []})
    significances = [float(line.split(",")[7]) for line in rig.processed("hgcal_hits").splitlines()[1:]]
    assert sum(value**2 for value in significances) / len(significances) == pytest.approx(1, abs=0.1)


def test_inspect_lists_fragments_and_decodes_one_of_each_detector(rig):
    rig.configure(detectors=ALL)
    events = rig.write_events(2)
    listing = run("inspect", events).stdout
    assert listing.count("run 1 lumi 1 event") == 2 and "FED 2610  SLinkRocket" in listing
    for fed, words in ((50, "mode 0xA"), (2610, "1700 channels, packed"), (3000, "block 0 slot 0: status 0")):
        decoded = run("inspect", events, "--event", 2, "--fed", fed).stdout
        assert words in decoded and "event 2" in decoded and "fault" not in decoded


def test_emulate_shows_progress_on_a_terminal(rig):
    rig.configure()
    terminal, inside = pty.openpty()
    emulator = subprocess.Popen([PROGRAM, "emulate", "--config", rig.config, "--events", "50"], stderr=inside)
    try:
        eventually(lambda: b" events, " in os.read(terminal, 4096))
    finally:
        emulator.kill()
        emulator.wait()


def test_the_demo_loses_nothing():
    summary = run("demo", "--seconds", 1, "--scale", 0.01, "--backend", BACKEND).stdout
    assert "lost 0; 0 faults" in summary and "Sent 0 " not in summary and "hgcal_hits" in summary


@pytest.mark.parametrize("benchmark", ["engine", "daemon", "latency"])
def test_a_benchmark_verifies_what_it_times(rig, benchmark):
    rig.configure()
    report = json.loads(rig.run("bench", benchmark, "--backend", BACKEND, "--seconds", 1, "--json").stdout)
    assert report["verified_events"] > 0 and report["bytes_out_per_event"] > 1000


def test_a_benchmark_keeps_the_results_address_that_it_is_given(rig):
    rig.configure()
    address = f"ipc://{rig.folder}/results.sock"
    done = rig.run("bench", "daemon", "--set", f"results.bind={address}", "--seconds", 0.2, "--no-limit")
    assert f"results at {address}" in done.stderr
