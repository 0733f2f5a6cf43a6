"""Proves the advice: profiles programs with planted faults, applies each remedy, and measures what it gave."""

import statistics
import tempfile
from pathlib import Path

from measure import WORK, check, print_table, record, report

STEPS = 100
ROUNDS = 3
FAULTS = {
    "slow_map": "input_bound",
    "no_prefetch": "input_bound",
    "eager": "eager",
    "retracing": "retracing",
    "python_between_steps": "python_overhead",
}


def trial(workload: str) -> tuple[str, float, float, float]:
    """The first finding, and the step time before, as predicted, and after the remedy."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        before = record(workload, Path(folder, "faulty"), STEPS)
        after = record(workload, Path(folder, "fixed"), STEPS, "--fixed")
        overview = report("overview", Path(folder, "faulty"))
    if not overview["findings"]:
        return "none", before, before, after
    first = overview["findings"][0]
    return first["id"], before, overview["summary"]["steady_step_time_us"] - (first["saving_us"] or 0), after


def healthy_findings() -> list[str]:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        record("healthy", Path(folder), STEPS)
        return [finding["id"] for finding in report("overview", folder)["findings"]]


def measure() -> bool:
    rows, results = [], []
    for workload, expected in FAULTS.items():
        trials = [trial(workload) for _ in range(ROUNDS)]
        found = sorted({one[0] for one in trials})
        before, predicted, after = (
            statistics.median(times) for times in zip(*(one[1:] for one in trials), strict=True)
        )
        error = predicted / after - 1
        times = [f"{time / 1000:.1f} ms" for time in (before, predicted, after)]
        rows.append([f"`{workload}`", f"`{'`, `'.join(found)}`", *times, f"{error:+.0%}"])
        figure = f"{', '.join(found)} first, predicted within {abs(error):.0%}"
        results.append(check(workload, figure, f"{expected}, 25%", found == [expected] and abs(error) <= 0.25))
    alarms = healthy_findings()
    results.append(check("findings on the healthy program", ", ".join(alarms) or "none", "none", not alarms))
    print_table(["Program", "First finding", "Step", "Predicted", "Measured after the remedy", "Error"], rows)
    return all(results)
