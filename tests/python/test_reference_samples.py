"""Real CondDB files and their summaries, which are other people's data. Without that folder these are skipped."""

import csv
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import tomllib

from rig import BACKEND, ROOT, run

SHARED = Path(os.environ.get("TRIGFARM_SHARED", ROOT.parent / "shared"))
SAMPLES = SHARED / "samples/conddb"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="there are no reference samples")


def summarise(database, interval):
    """The quantities of a summary file for one interval of `conditions list`."""
    found = {"time type": interval["time_type"], "archive version": interval["archive_version"]}
    found |= {"class": interval["class"], "hash": interval["hash"]}
    if interval["decodable"] == "no":
        return found
    tables = defaultdict(list)
    for since, table, *cells in csv.reader(run("conditions", "decode", database, interval["tag"]).stdout.splitlines()):
        if since != interval["since"]:
            continue
        row = [float(word) for word in " ".join(cells).split()]
        if table == "gain" and not 0.001 <= row[2] <= 1000:
            table, row = "bad_strips", [row[0], 128 * row[1], 128]
        tables[table].append(row)
    found["bad_strips rows"] = [0]
    found["endcap items"], found["values"] = (tables.pop(name, [None])[0] for name in ("endcap", "values"))
    for table, rows in tables.items():
        rows.sort()
        sums = np.sum(rows, axis=0)[1 if table in ("barrel", "times") else 2 :]
        found[f"{table} rows"], found[f"{table} sums"] = [len(rows)], [sums.sum()] if table == "noise" else list(sums)
        found |= {f"{table} row {n}": row[:6] if table == "noise" else row for n, row in enumerate(rows)}
    return found


@pytest.mark.parametrize("name", ["strip-gain", "strip-bad", "ecal-trigger", "ecal-trigger-mode", "made-up"])
def test_a_sample_decodes_to_its_summary(name):
    database = SAMPLES / f"{name}.db"
    expected = defaultdict(dict)
    for row in csv.DictReader((SAMPLES / f"{name}.csv").read_text().splitlines()):
        expected[row["tag"], row["since"]][row["quantity"]] = row["value"]
    intervals = list(csv.DictReader(run("conditions", "list", database).stdout.splitlines()))
    assert {(interval["tag"], interval["since"]) for interval in intervals} == set(expected)
    for interval in intervals:
        found = summarise(database, interval)
        for quantity, value in expected[interval["tag"], interval["since"]].items():
            if isinstance(found[quantity], str):
                assert found[quantity] == value
                continue
            for own, word in zip(found[quantity], value.split(), strict=True):
                assert own == (int(word) if word.isdigit() else pytest.approx(float(word), rel=1e-5)), quantity


STRIP_TAGS = {"cabling": "cabling", "noise": "noise", "gain": ["gain1", "gain2"], "bad_strips": ["bad1", "bad2"]}
ECAL_ROLES = ["intercalib", "time_calib", "channel_status", "adc_to_gev", "time_offset", "laser_alpha", "laser_ref"]
ECAL_TAGS = {role: role for role in ECAL_ROLES} | {"laser_ratios": "laser", "laser_linear": "laser_linear"}


@pytest.mark.parametrize(
    ("detector", "folder", "table", "tags"),
    [("strips", "conditions-small", "strip_clusters", STRIP_TAGS), ("ecal", "awkward", "ecal_hits", ECAL_TAGS)],
)
def test_a_database_gives_the_results_of_the_tables_that_it_stands_for(detector, folder, table, tags):
    settings = [f"conditions.databases={SAMPLES}/made-up.db"]
    settings += [f"conditions.{detector}.{role}={tag!r}" for role, tag in tags.items()]
    cases = [case for case in (SHARED / "cases" / detector).glob("*/case.toml") if f'/{folder}"' in case.read_text()]
    assert len(cases) >= 5
    for case in cases:
        events = case.parent / tomllib.loads(case.read_text())["case"]["events"]
        command = ["process", "--config", case, "--backend", BACKEND, "--ids", "--table", table, events]
        # Tags by time do not cover run 400001, whose start is unknown.
        expected = [row for row in run(*command).stdout.splitlines() if not row.startswith("400001,")]
        assert run(*command, *(f"--set={setting}" for setting in settings)).stdout.splitlines() == expected, case
