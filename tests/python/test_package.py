"""The Python package."""

import re
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
import uproot

import trigfarm
from rig import ROOT, run

TABLES = ["strip_clusters", "strip_digis", "ecal_hits", "ecal_digis", "hgcal_hits", "hgcal_digis", "faults", "events"]


@pytest.fixture
def recorded(rig):
    """A folder in which every event is recorded twice, and some also in parts."""
    rig.configure(2, 2, ("strips", "ecal", "hgcal"), results={"tables": TABLES, "all_columns": True})
    events = rig.write_events(40, "--occupancy", 3)
    rig.serve()
    for folder, faults in (("out/a", "missing=0.2,late=0.3,corrupt=0.2"), ("out/b", "late=0.3")):
        recorder = rig.record(folder=folder)
        assert rig.start("emulate", events, "--inject", faults).wait() == 0
        assert recorder.stop() == 0
    return rig.folder / "out"


def test_every_table_equals_the_dump_and_survives_export(recorded, tmp_path):
    tables = {name: trigfarm.load(recorded, name) for name in TABLES}
    for name, table in tables.items():
        header, *lines = run("dump", "--table", name, recorded).stdout.splitlines()
        assert len(table) == len(lines) > 0
        for column, cells in zip(header.split(","), zip(*(line.split(",") for line in lines))):
            dumped = np.array(" ".join(cells).split(), table[column].dtype)
            assert np.array_equal(table[column].ravel(), dumped), f"{name}.{column}"

    clusters = tables["strip_clusters"]
    assert clusters["size"].max() > 32, "no cluster needs a second word"
    events = trigfarm.to_awkward(clusters)
    assert ak.all(ak.sum(events.amplitudes, axis=2) == events.charge)
    centres = ak.sum(events.amplitudes * (ak.local_index(events.amplitudes) + 0.5), axis=2) / events.charge
    assert np.allclose(ak.flatten(centres + events.first_strip), clusters["barycentre"])

    trigfarm.to_root(tmp_path / "all.root", tables)
    with uproot.open(tmp_path / "all.root") as file:
        assert np.array_equal(ak.flatten(file["strip_clusters/amplitudes"].array()), clusters["amplitudes"])
        assert np.array_equal(file["ecal_digis/samples"].array(library="np"), tables["ecal_digis"]["samples"])
        assert file["faults/fault"].array().tolist() == tables["faults"]["fault"].tolist()


def test_events_without_hits_give_empty_tables_and_damage_is_an_error(rig):
    rig.configure()
    rig.run("process", "--out", rig.folder / "out", rig.write_events(3, "--occupancy", 0))
    clusters = trigfarm.load(rig.folder / "out", "strip_clusters")
    assert (len(clusters), clusters.counts.tolist(), len(clusters["charge"])) == (0, [0, 0, 0], 0)
    with pytest.raises(KeyError, match="no ecal_hits"):
        trigfarm.load(rig.folder / "out", "ecal_hits")

    (file,) = (rig.folder / "out").iterdir()
    file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(trigfarm.FormatError, match="byte 32: the file is cut short"):
        trigfarm.read(file)
    with pytest.raises(ValueError, match="beyond loopback"):
        next(trigfarm.watch("tcp://0.0.0.0:1"))


def test_the_plot_in_the_docs_is_made_in_under_ten_lines(rig):
    rig.configure()
    rig.run("process", "--out", rig.folder / "results", rig.write_events(5))
    shell, code = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[:2]
    assert shell.startswith("pip install") and (shell + code).count("\n") < 10
    subprocess.run([sys.executable, "-c", code], cwd=rig.folder, check=True)
    assert (rig.folder / "charge.png").read_bytes().startswith(b"\x89PNG")


def test_a_file_of_format_version_1_still_opens():
    stored = ROOT / "tests/stored/version-1.tfr"
    for name in TABLES:
        expected = (ROOT / f"tests/stored/version-1-{name}.csv").read_text()
        assert run("dump", "--ids", "--table", name, stored).stdout == expected
        assert len(trigfarm.load(stored, name)) == expected.count("\n") - 1 > 0
