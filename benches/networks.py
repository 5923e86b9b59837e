"""Benchmark a training step of the pooled networks against PyTorch, on one thread."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import pandas as pd
from harness import GRAVEYARD, PEERS, format_number, format_table, measure_command
from synthetic import write_long_parquet

SERIES_COUNT, LENGTH = 500, 180
# The default `epochs` times `epoch_size` over `batch_size`.
STEP_COUNT = 1280


def run_benchmark(work_directory: Path) -> str:
    peer_run = measure_command(sys.executable, PEERS / "global_networks.py", STEP_COUNT)
    peers = json.loads(peer_run.stdout)
    data = write_long_parquet(work_directory / "data.parquet", SERIES_COUNT, LENGTH)
    models = ", ".join(f'{{ kind = "{kind}", pooled = true, ensemble = 1 }}' for kind in peers)
    study = work_directory / "study.toml"
    study.write_text(
        f'horizons = "1..18"\norigins.last = 1\ndata.path = "{data}"\nmodels = [{models}]\n'
    )
    measure_command(GRAVEYARD, "backtest", study, "--out", work_directory / "run", "--jobs", 1)
    forecasts = pd.read_parquet(work_directory / "run/forecasts.parquet")
    rows = []
    for kind, peer in peers.items():
        cells = forecasts[forecasts.model == kind]
        if cells.parameters.max() != peer["parameters"]:
            sys.exit(f"{kind} has {cells.parameters.max()} parameters; PyTorch's has {peer}")
        seconds = cells.fit_seconds.sum() / STEP_COUNT
        times = [format_number(1000 * value) for value in (seconds, peer["seconds"])]
        ratio = f"{format_number(peer['seconds'] / seconds)}×"
        rows.append([f"`{kind}`", f"{peer['parameters']:,}", *times, ratio])
    return (
        format_table(["Pooled network", "Parameters", "Our ms", "PyTorch's ms", "Ratio"], rows)
        + "\nCPU time of one step on 256 windows. Ours includes sampling and scaling them, and a "
        "share of the forecasts.\n"
    )
