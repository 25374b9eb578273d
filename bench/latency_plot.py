"""Plots latency against load: latency_plot.py OUT.svg < REPORTS

Each line of REPORTS is what `trigfarm bench latency --json` printed for one rate.
"""

import json
import sys

import matplotlib.pyplot as plt


def main(path: str) -> None:
    reports = sorted((json.loads(line) for line in sys.stdin), key=lambda report: report["events_per_s"])
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for name, label, colour in (("source_to_consumer", "source to consumer", "C1"), ("in_node", "in the node", "C0")):
        for quantile, style in (("p99", "o-"), ("p50", ".--")):
            latencies = [report[f"{name}_{quantile}_ms"] for report in reports]
            axes.plot(
                [r["events_per_s"] for r in reports], latencies, style, color=colour, label=f"{label}, {quantile}"
            )
    axes.set(xlabel="events a second", ylabel="latency, ms", xlim=(0, None), ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(sys.argv[1])
