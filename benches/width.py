"""Benchmark short series, long series, many origins and many predictors."""

from __future__ import annotations

from pathlib import Path

import pandas as pd
from harness import CORE_COUNT, GRAVEYARD, format_number, format_table, measure_command
from synthetic import write_long_parquet

PANEL_STUDY = """
models = ["factor_ar", "ols", "elastic_net", "random_forest", "gbm", "lstm"]
data.path = "bundled:fred-md"
series = ["INDPRO"]
predictors = ["*"]
"""


def run_benchmark(work_directory: Path) -> str:
    (work_directory / "panel.toml").write_text(PANEL_STUDY)
    studies = {
        "90 values": (write_long_parquet(work_directory / "short.parquet", 100, 90), 2),
        "10,000 values": (write_long_parquet(work_directory / "long.parquet", 2, 10_000, "D"), 1),
        "1 series, 100 origins": (write_long_parquet(work_directory / "one.parquet", 1, 400), 100),
        "116 predictors": (work_directory / "panel.toml", 4),
    }
    costs, utilisations = {}, []
    for name, (study, origin_count) in studies.items():
        run_directory = work_directory / study.stem
        measurement = measure_command(
            GRAVEYARD, "backtest", study, "--origins", origin_count, "--out", run_directory
        )
        rows = pd.read_parquet(run_directory / "forecasts.parquet")
        fit_count = len(rows.groupby(["series", "origin"]))
        costs[name] = rows.groupby("model", sort=False).fit_seconds.sum() * 1000 / fit_count
        utilisations.append(
            f"{measurement.cpu_seconds / measurement.wall_seconds / CORE_COUNT:.0%}"
        )
    frame = pd.concat(costs, axis=1).drop(["naive", "drift", "rolling_mean", "seasonal_naive"])
    cells = frame.map(format_number, na_action="ignore").fillna("")
    by_model = [[f"`{model}`", *row] for model, row in cells.iterrows()]
    commands: dict[str, list[object]] = {
        "`--version`": ["--version"],
        "`backtest --dry-run` of the default study": [
            "backtest",
            "--dry-run",
            "--out",
            work_directory / "x",
        ],
        "`status` of the 100-series run": ["status", work_directory / "short"],
        "`analyse` of the 100-series run": ["analyse", work_directory / "short"],
    }
    command_times = [
        [name, format_number(measure_command(GRAVEYARD, *arguments).wall_seconds)]
        for name, arguments in commands.items()
    ]
    return (
        format_table(["CPU ms a fit", *studies], [*by_model, ["Cores kept busy", *utilisations]])
        + "\n"
        + format_table(["Command", "Wall s"], command_times)
    )
