"""graveyard's twelve default models on the Python stack: the speed and accuracy baseline.

Settings are graveyard's defaults. Each library runs on one thread, and only fitting and
predicting are timed, so imports and data loading do not count against it.

    python python_stack.py DATA.csv REGISTRY.csv OUT.csv --models arima,lstm --origins 2
"""

from __future__ import annotations

import argparse
import copy
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import TimeSeriesSplit
from statsforecast import models as sf
from statsmodels.tsa.ar_model import ar_select_order
from threadpoolctl import threadpool_limits
from torch import nn

# Maps a history and a seed to the forecasts at HORIZONS.
Forecaster = Callable[[np.ndarray, int], np.ndarray]

HORIZONS = np.array([1, 3, 6, 12])
STEPS, SEASON, LAGS, WINDOW = 12, 12, 12, 24
TRANSFORMS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "level": lambda x: x,
    "log": np.log,
    "diff": lambda x: x.diff(),
    "mom_pct": lambda x: 100 * (x / x.shift(1) - 1),
    "yoy_pct": lambda x: 100 * (x / x.shift(12) - 1),
}


def wrap_statsforecast(model: Any) -> Forecaster:
    return lambda y, seed: model.forecast(y=y, h=STEPS)["mean"][HORIZONS - 1]


def forecast_autoreg(y: np.ndarray, seed: int) -> np.ndarray:
    return ar_select_order(y, LAGS, ic="aic", trend="c").model.fit().forecast(STEPS)[HORIZONS - 1]


def create_direct_forecaster(regressor: Callable[[int, int], Any]) -> Forecaster:
    """One regressor per horizon on the last twelve standardised values."""

    def forecast(y: np.ndarray, seed: int) -> np.ndarray:
        z = (y - y.mean()) / y.std()
        x = np.ascontiguousarray(sliding_window_view(z, LAGS))
        fits = [regressor(h, seed).fit(x[:-h], z[LAGS - 1 + h :]) for h in HORIZONS]
        return y.mean() + y.std() * np.array([fit.predict(x[-1:])[0] for fit in fits])

    return forecast


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(1, 32, batch_first=True), nn.Linear(32, STEPS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(x[..., None])[0][:, -1])


class NBeats(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(self.create_block() for _ in range(3))

    @staticmethod
    def create_block() -> nn.Module:
        hidden = [m for n in (WINDOW, 64, 64, 64) for m in (nn.Linear(n, 64), nn.ReLU())]
        return nn.Sequential(*hidden, nn.Linear(64, WINDOW + STEPS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        forecast = 0
        for block in self.blocks:
            out = block(x)
            x, forecast = x - out[:, :WINDOW], forecast + out[:, WINDOW:]
        return forecast


def create_network_forecaster(architecture: Callable[[], nn.Module]) -> Forecaster:
    def forecast(y: np.ndarray, seed: int) -> np.ndarray:
        torch.manual_seed(seed)
        z = torch.tensor((y - y.mean()) / y.std(), dtype=torch.float32)
        rows = z.unfold(0, WINDOW + STEPS, 1)
        x, target = rows[:, :WINDOW].contiguous(), rows[:, WINDOW:].contiguous()
        validation_start = len(rows) - round(0.15 * len(rows))
        net = architecture()
        adam = torch.optim.Adam(net.parameters(), 1e-3, fused=True)
        best_loss, best_epoch, best_weights = np.inf, 0, None
        for epoch in range(100):
            for batch in torch.randperm(validation_start - (STEPS - 1)).split(32):
                adam.zero_grad()
                nn.functional.mse_loss(net(x[batch]), target[batch]).backward()
                nn.utils.clip_grad_norm_(net.parameters(), 1.0)
                adam.step()
            with torch.no_grad():
                loss = nn.functional.mse_loss(
                    net(x[validation_start:]), target[validation_start:]
                ).item()
            if loss < best_loss:
                best_loss, best_epoch, best_weights = loss, epoch, copy.deepcopy(net.state_dict())
            elif epoch - best_epoch >= 10:
                break
        net.load_state_dict(best_weights)
        with torch.no_grad():
            return y.mean() + y.std() * net(z[None, -WINDOW:])[0].numpy()[HORIZONS - 1]

    return forecast


MODELS: dict[str, Forecaster] = {
    "naive": wrap_statsforecast(sf.Naive()),
    "drift": wrap_statsforecast(sf.RandomWalkWithDrift()),
    "rolling_mean": wrap_statsforecast(sf.WindowAverage(12)),
    "seasonal_naive": wrap_statsforecast(sf.SeasonalNaive(SEASON)),
    "autoreg": forecast_autoreg,
    "arima": wrap_statsforecast(sf.AutoARIMA(season_length=SEASON, approximation=True)),
    "ets": wrap_statsforecast(sf.AutoETS(season_length=SEASON)),
    "elastic_net": create_direct_forecaster(
        lambda h, seed: ElasticNetCV(l1_ratio=0.5, alphas=20, cv=TimeSeriesSplit(3, gap=int(h) - 1))
    ),
    "random_forest": create_direct_forecaster(
        lambda h, seed: RandomForestRegressor(
            300, min_samples_leaf=5, max_features=4, random_state=seed
        )
    ),
    "gbm": create_direct_forecaster(
        lambda h, seed: lightgbm.LGBMRegressor(
            n_estimators=300,
            learning_rate=0.05,
            num_leaves=15,
            n_jobs=1,
            verbose=-1,
            force_col_wise=True,
        )
    ),
    "lstm": create_network_forecaster(Lstm),
    "nbeats": create_network_forecaster(NBeats),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "registry", "out"):
        parser.add_argument(name)
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--series")
    parser.add_argument("--origins", type=int, default=24)
    parser.add_argument("--step", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--histories", help="also write each history here, for the Rust peers")
    args = parser.parse_args()

    warnings.filterwarnings("ignore")
    threadpool_limits(1)
    torch.set_num_threads(1)
    panel = pd.read_csv(args.data, skiprows=[1], index_col=0).dropna(how="all")
    panel.index = pd.to_datetime(panel.index)
    registry = pd.read_csv(args.registry, index_col="id")
    models = args.models.split(",")
    for model in models:  # Warm-up, which keeps lazy initialisation out of the timings.
        MODELS[model](np.sin(np.arange(80.0) ** 2), 0)

    rows, histories = [], []
    for series in args.series.split(",") if args.series else registry.index:
        y = TRANSFORMS[registry["transform"][series]](panel[series])
        calendar = y[: y.last_valid_index()].index
        for origin in calendar[-1 - STEPS :: -args.step][: args.origins][::-1]:
            history = y[:origin].interpolate(limit_area="inside").dropna()
            if history.index[-1] != origin:
                continue
            histories.append(",".join(map(str, [series, origin.date(), *history])) + "\n")
            for model in models:
                start = time.process_time()
                predictions = MODELS[model](history.to_numpy(), args.seed)
                cpu_seconds = (time.process_time() - start) / len(HORIZONS)
                for h, prediction in zip(HORIZONS, predictions):
                    actual = y[origin + pd.DateOffset(months=int(h))]
                    rows.append((series, model, origin.date(), h, prediction, actual, cpu_seconds))
    columns = ["series", "model", "origin", "horizon", "prediction", "actual", "cpu_seconds"]
    pd.DataFrame(rows, columns=columns).to_csv(args.out, index=False, float_format="%.12g")
    if args.histories:
        Path(args.histories).write_text("".join(histories))


if __name__ == "__main__":
    main()
