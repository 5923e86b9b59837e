"""Generate seeded synthetic data."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd


def generate_random_walks(series_count: int, length: int, season: int, seed: int = 0) -> np.ndarray:
    """Return one positive series per row: a geometric random walk with seasonality and noise."""
    rng = np.random.default_rng(seed)
    level = 100 * np.exp(rng.normal(0, 0.01, (series_count, length)).cumsum(axis=1))
    phase = rng.uniform(0, 2 * np.pi, (series_count, 1))
    cycle = np.sin(2 * np.pi * np.arange(length) / season + phase)
    return (level * (1 + 0.03 * cycle + rng.normal(0, 0.01, level.shape))).round(3)


def write_long_parquet(path: Path, series_count: int, length: int, frequency: str = "MS") -> Path:
    """Write a long Parquet file with `unique_id`, `ds` and `y`."""
    dates = pd.date_range("1990-01-01", periods=length, freq=frequency)
    values = generate_random_walks(series_count, length, 7 if frequency == "D" else 12)
    ids = np.repeat(np.arange(series_count), length)
    frame = pd.DataFrame(
        {"unique_id": ids, "ds": np.tile(dates, series_count), "y": values.ravel()}
    )
    frame.to_parquet(path)
    return path
