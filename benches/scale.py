"""Benchmark many series with naive models, where the engine's overhead dominates."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from harness import (
    CORE_COUNT,
    GRAVEYARD,
    NAIVE_MODELS,
    PEERS,
    Measurement,
    format_number,
    format_table,
    measure_command,
)
from synthetic import write_long_parquet

MONTH_COUNT = 240


def format_row(label: str, measurement: Measurement) -> list[str]:
    return [
        label,
        format_number(measurement.wall_seconds),
        format_number(measurement.cpu_seconds),
        format_number(measurement.peak_mb),
    ]


def run_benchmark(work_directory: Path) -> str:
    run_directory = work_directory / "run"

    def measure_backtest(data: Path, horizons: str) -> Measurement:
        flags = ["--models", NAIVE_MODELS, "--horizons", horizons, "--origins", "24"]
        return measure_command(GRAVEYARD, "backtest", data, *flags, "--out", run_directory)

    data = write_long_parquet(work_directory / "small.parquet", 10_000, MONTH_COUNT)
    peer = measure_command(sys.executable, PEERS / "statsforecast_scale.py", data, CORE_COUNT)
    rows = [
        format_row("statsforecast: 10,000 series, 12 steps, nothing stored", peer),
        ["the same, its `cross_validation` call alone", format_number(float(peer.stdout)), "", ""],
        format_row(
            "graveyard: the same, all 11.5 million forecasts stored",
            measure_backtest(data, "1..12"),
        ),
    ]
    for series_count in (10_000, 100_000):
        shutil.rmtree(run_directory)
        data = write_long_parquet(work_directory / "large.parquet", series_count, MONTH_COUNT)
        rows.append(
            format_row(f"{series_count:,} series, 4 horizons", measure_backtest(data, "1,3,6,12"))
        )
    rows.append(format_row("resuming that finished run", measure_backtest(data, "1,3,6,12")))
    for command in ("status", "analyse"):
        rows.append(
            format_row(f"`{command}` of it", measure_command(GRAVEYARD, command, run_directory))
        )
    note = f"\n{MONTH_COUNT} months, the four naive models and 24 origins, on {CORE_COUNT} cores.\n"
    return format_table(["Job", "Wall s", "CPU s", "Peak MB"], rows) + note
