"""Compare the reading of a long CSV file of five million rows with pyarrow's."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import CORE_COUNT, GRAVEYARD, Measurement, format_number, format_table, measure_command
from synthetic import generate_random_walks

SERIES_COUNT = 5_000
DAY_COUNT = 1_000
REPEAT_COUNT = 3
PYARROW_SCRIPT = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"


def build_tables() -> dict[str, tuple[pa.Table, str]]:
    """Return each case's table and quoting style."""
    series = np.repeat(np.arange(SERIES_COUNT), DAY_COUNT)
    days = np.tile(pd.date_range("2020-01-01", periods=DAY_COUNT).date, SERIES_COUNT)
    values = generate_random_walks(SERIES_COUNT, DAY_COUNT, 7).ravel()
    names = pa.array([f"series_{index}" for index in range(SERIES_COUNT)]).take(series)
    table = pa.table({"unique_id": names, "ds": days, "y": values})
    sales = {"store": series // 100, "item": series % 100, "sales": values.astype(int)}
    return {
        "sorted by series": (table, "none"),
        "sorted by date": (table.sort_by("ds"), "none"),
        "shuffled": (table.take(np.random.default_rng(0).permutation(len(table))), "none"),
        "every field quoted": (table, "all_valid"),
        "two integer keys": (pa.table({"date": table["ds"], **sales}), "none"),
    }


def measure_reading(path: Path) -> list[Measurement]:
    """Return the fastest runs of `graveyard init`, which reads the data, and of pyarrow."""
    study = path.with_suffix(".toml")

    def measure_graveyard() -> Measurement:
        study.unlink(missing_ok=True)
        return measure_command(GRAVEYARD, "init", path, "--out", study)

    def measure_pyarrow() -> Measurement:
        return measure_command(sys.executable, "-c", PYARROW_SCRIPT, path, thread_count=CORE_COUNT)

    return [
        min((measure() for _ in range(REPEAT_COUNT)), key=lambda run: run.cpu_seconds)
        for measure in (measure_graveyard, measure_pyarrow)
    ]


def run_benchmark(work_directory: Path) -> str:
    """Report each program's cost above that of starting it and reading two rows."""
    path = work_directory / "long.csv"
    path.write_text("ds,y\n2020-01,1\n2020-02,2\n")
    baselines = measure_reading(path)
    rows = []
    for label, (table, quoting) in build_tables().items():
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style=quoting))
        runs = measure_reading(path)
        costs = [
            format_number(getattr(run, field) - getattr(baseline, field))
            for field in ("wall_seconds", "cpu_seconds", "peak_mb")
            for run, baseline in zip(runs, baselines, strict=True)
        ]
        rows.append([label, *costs])
    units = ("wall s", "CPU s", "peak MB")
    header = [f"{program}, {unit}" for unit in units for program in ("graveyard", "pyarrow")]
    return format_table(["Rows", *header], rows)
