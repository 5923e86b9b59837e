"""Benchmark the most expensive fits of the two panel studies and their peers, on one thread."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import FRED_MD, GRAVEYARD, PEERS, ROOT, format_number, format_table, measure_command
from synthetic import generate_random_walks

COUNTRY_COUNT, QUARTER_COUNT = 20, 133


def write_panel(path: Path) -> Path:
    """Write a synthetic panel shaped like the inflation study's, whose data cannot be bundled."""
    dates = pd.date_range("1990-01-01", periods=QUARTER_COUNT, freq="QS")
    names = ["cpi", "core_cpi", "gdp", "neer", "expectations", "oil", "global_ppi"]
    countries = np.repeat([f"C{number}" for number in range(COUNTRY_COUNT)], QUARTER_COUNT)
    columns = {
        name: generate_random_walks(COUNTRY_COUNT, QUARTER_COUNT, 4, seed).ravel()
        for seed, name in enumerate(names)
    }
    frame = pd.DataFrame({"country": countries, "date": np.tile(dates, COUNTRY_COUNT), **columns})
    frame.to_csv(path, index=False)
    return path


def benchmark_network(work_directory: Path) -> tuple[float, float]:
    """Return our and PyTorch's CPU seconds for an epoch. Ours include the selector's."""
    lines = measure_command(sys.executable, PEERS / "cpi_lstm.py", FRED_MD).stdout.splitlines()
    seeds = pd.DataFrame(map(json.loads, lines[1:]))
    measure_command(GRAVEYARD, "backtest", "cpi-lstm", "--out", work_directory / "cpi", "--jobs", 1)
    rows = pd.read_parquet(work_directory / "cpi/forecasts.parquet")
    rows = rows[rows.model.str.startswith("lstm")]
    epochs = rows.groupby("model").detail.first().str.extract(r"epoch \d+ of (\d+)")[0].astype(int)
    return rows.fit_seconds.sum() / epochs.sum(), seeds.seconds.sum() / seeds.epochs.sum()


def benchmark_forest(work_directory: Path) -> tuple[float, float]:
    """Return our and scikit-learn's CPU seconds for the 1,000-tree forest on 1,720 rows."""
    panel = write_panel(work_directory / "panel.csv")
    peer = json.loads(measure_command(sys.executable, PEERS / "inflation_drivers.py", panel).stdout)
    study = ROOT / "benches/forest.toml"
    measure_command(
        GRAVEYARD,
        "backtest",
        study,
        "--data",
        panel,
        "--out",
        work_directory / "forest",
        "--jobs",
        1,
    )
    rows = pd.read_parquet(work_directory / "forest/forecasts.parquet")
    return rows[rows.model == "random_forest"].fit_seconds.sum(), peer["seconds"]


def run_benchmark(work_directory: Path) -> str:
    timings = {
        ("An epoch of the CPI network, over five seeds", "PyTorch"): benchmark_network(
            work_directory
        ),
        ("The drivers study's 1,000-tree forest", "scikit-learn"): benchmark_forest(work_directory),
    }
    rows = [
        [
            *names,
            format_number(1000 * our_seconds),
            format_number(1000 * peer_seconds),
            f"{format_number(peer_seconds / our_seconds)}×",
        ]
        for names, (our_seconds, peer_seconds) in timings.items()
    ]
    return format_table(["Fit", "Peer", "Our ms", "Peer's ms", "Ratio"], rows)
