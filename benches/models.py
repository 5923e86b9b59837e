"""Benchmark the twelve default models and their peers on one thread, on held-out series."""

from __future__ import annotations

import io
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from harness import (
    CORE_COUNT,
    FRED_MD,
    GRAVEYARD,
    PEERS,
    ROOT,
    format_number,
    format_table,
    measure_command,
)

REGISTRY = ROOT / "benches/held-out-registry.csv"
ORIGIN_COUNT, STEP = 4, 5
KEY_COLUMNS = ["series", "model", "origin", "horizon"]
PYTHON_PEERS = {
    "autoreg": "statsmodels",
    "elastic_net": "scikit-learn",
    "random_forest": "scikit-learn",
    "gbm": "LightGBM",
    "lstm": "PyTorch",
    "nbeats": "PyTorch",
}
RUST_PEERS = {"ets": "anofox-forecast", "random_forest": "smartcore"}
BLAS_SCRIPT = """
import numpy, scipy.linalg, threadpoolctl, torch
found = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
names = {f"{b['internal_api']} {b['version']} ({b.get('architecture')})" for b in found}
print(", ".join(sorted(names)), "under NumPy and SciPy;", end=" ")
print("MKL" if torch.backends.mkl.is_available() else "no MKL", "under PyTorch")
"""


def run_peers(work_directory: Path, rscript: Path) -> pd.DataFrame:
    """Return every peer's forecasts and CPU time."""
    python, r, histories = (
        work_directory / "python.csv",
        work_directory / "r.csv",
        work_directory / "histories",
    )
    sample_flags = ["--origins", ORIGIN_COUNT, "--step", STEP, "--histories", histories]
    measure_command(
        sys.executable, PEERS / "python_stack.py", FRED_MD, REGISTRY, python, *sample_flags
    )
    measure_command(rscript, PEERS / "r_forecast.R", FRED_MD, REGISTRY, r, ORIGIN_COUNT, STEP)
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PEERS / "rust", check=True)
    rust = measure_command(PEERS / "rust/target/release/rust-peers", stdin=histories).stdout
    frames = [pd.read_csv(source) for source in (python, r, io.StringIO(rust))]
    frames[0] = frames[0].assign(peer=frames[0].model.map(PYTHON_PEERS).fillna("statsforecast"))
    frames[1]["peer"], frames[2]["peer"] = "R forecast", frames[2].model.map(RUST_PEERS)
    labelled_frames = [frame.assign(python=frame is frames[0]) for frame in frames]
    return pd.concat(labelled_frames)[[*KEY_COLUMNS, "peer", "python", "prediction", "cpu_seconds"]]


def describe_versions(rscript: Path) -> str:
    names = ("statsforecast", "statsmodels", "scikit-learn", "lightgbm", "torch")
    lock = (PEERS / "rust/Cargo.lock").read_text()
    crates = re.findall(r'name = "(anofox-forecast|smartcore)"\nversion = "(.*)"', lock)
    about_r = 'cat("R", format(getRversion()), "with forecast", format(packageVersion("forecast")),'
    r = measure_command(
        rscript, "-e", about_r + '"on", basename(extSoftVersion()[["BLAS"]]))'
    ).stdout
    package_versions = [*((name, version(name)) for name in names), *crates]
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Peers: {', '.join(' '.join(peer) for peer in package_versions)}; {r}.\n"
        f"BLAS: {measure_command(sys.executable, '-c', BLAS_SCRIPT).stdout.strip()}.\n"
        f"Machine: {', '.join(set(processor))}, {CORE_COUNT} cores.\n"
    )


def run_benchmark(work_directory: Path) -> str:
    tools = subprocess.check_output([sys.executable, ROOT / "scripts/setup.py", "r"], text=True)
    rscript = Path(tools.strip()) / "Rscript"
    peer_forecasts = run_peers(work_directory, rscript)
    study = work_directory / "study.toml"
    study.write_text(
        'anchor = "none"\n'
        f'data = {{ path = "bundled:fred-md", registry = "{REGISTRY}" }}\n'
        f"origins = {{ last = {ORIGIN_COUNT}, step = {STEP} }}\n"
    )
    serial = measure_command(
        GRAVEYARD, "backtest", study, "--out", work_directory / "one", "--jobs", 1
    )
    parallel = measure_command(
        GRAVEYARD, "backtest", study, "--out", work_directory / "all", "--jobs", CORE_COUNT
    )
    our_forecasts = pd.read_parquet(work_directory / "one/forecasts.parquet").astype(
        {"origin": str}
    )
    scale = (
        (our_forecasts.abs_error / our_forecasts.scaled_error)
        .groupby(our_forecasts.series)
        .median()
    )
    merged = peer_forecasts.merge(
        our_forecasts, on=KEY_COLUMNS, suffixes=("_peer", ""), validate="many_to_one"
    )
    if merged.python.sum() != len(our_forecasts):
        sys.exit("the Python stack and graveyard did not forecast the same cells")
    merged["peer_error"] = (merged.prediction_peer - merged.actual).abs() / merged.series.map(scale)
    fit_count = len(our_forecasts.groupby(["series", "origin"]))

    def format_row(model: str, peer: str, cells: pd.DataFrame, seconds: float) -> list[str]:
        peer_seconds = cells.cpu_seconds.sum()
        times = [format_number(1000 * total / fit_count) for total in (seconds, peer_seconds)]
        errors = [f"{cells[column].mean():.3f}" for column in ("scaled_error", "peer_error")]
        return [model, peer, *times, f"{format_number(peer_seconds / seconds)}×", *errors]

    rows = [
        format_row(f"`{model}`", peer, cells, cells.fit_seconds.sum())
        for model in our_forecasts.model.unique()
        for peer, cells in merged[merged.model == model].groupby("peer", sort=False)
    ]
    rows.append(
        format_row("**Whole study**", "the Python stack", merged[merged.python], serial.cpu_seconds)
    )
    speedup = serial.wall_seconds / parallel.wall_seconds
    return (
        format_table(
            ["Model", "Peer", "Our ms", "Peer's ms", "Ratio", "Our MASE", "Peer's MASE"], rows
        )
        + f"\nCPU time for one series and origin, averaged over {fit_count}. The last row compares "
        "graveyard's whole process, from start-up to `forecasts.parquet`, with the peers' fitting "
        f"alone. On {CORE_COUNT} cores it ran {speedup:.2f}× as fast as on one.\n\n"
        + describe_versions(rscript)
    )
