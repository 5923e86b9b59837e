"""The inflation-drivers study on scikit-learn: python inflation_drivers.py PANEL.csv

Prints one JSON line for the 1,000-tree forest and, with --backtest, one for each horizon.
"""

from __future__ import annotations

import json
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

DRIVERS = ["expectations", "gap", "oil", "neer", "global_ppi"]
INPUT_COLUMNS = ["lag", *DRIVERS]


def compute_hp_gap(level: pd.Series) -> pd.Series:
    y = 100 * np.log(level.dropna())
    gap = pd.Series(np.nan, y.index)
    for n in range(8, len(y) + 1):
        k = np.diff(np.eye(n), 2, axis=0)
        trend = np.linalg.solve(np.eye(n) + 1600 * k.T @ k, y.iloc[:n])
        gap.iloc[n - 1] = y.iloc[n - 1] - trend[-1]
    return gap


def adjust_seasonally(x: pd.Series) -> pd.Series:
    x = x.dropna()
    adjusted = pd.Series(np.nan, x.index)
    for t in range(4, len(x)):
        years = x.iloc[t - 4 * min(t // 4, 5) : t]
        adjusted.iloc[t] = x.iloc[t] - (years.iloc[::4].mean() - years.mean())
    return adjusted


def build_features(country: pd.DataFrame) -> pd.DataFrame:
    pi = adjust_seasonally(400 * np.log(country.cpi).diff()).reindex(country.index)
    yoy = {name: 100 * (country[name] / country[name].shift(4) - 1) for name in ("oil", "neer")}
    ahead = {"in_2": pi.shift(-2), "in_4": pi.shift(-4)}
    return country.assign(pi=pi, lag=pi.shift(), gap=compute_hp_gap(country.gdp), **ahead, **yoy)


def create_forest(tree_count: int, out_of_bag: bool = False) -> RandomForestRegressor:
    return RandomForestRegressor(
        tree_count, min_samples_split=10, max_features=2, random_state=0, oob_score=out_of_bag
    )


def compute_errors(
    model: Any, columns: list[str], target: str, train: pd.DataFrame, test: pd.DataFrame
) -> pd.Series:
    return test[target] - model.fit(train[columns], train[target]).predict(test[columns])


def compute_rmse(errors: pd.Series) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def run_backtest(
    panel: pd.DataFrame, target: str, ahead: int, columns: list[str]
) -> dict[str, float]:
    quarters = pd.date_range("2010-01", "2020-04", freq="QS")
    splits = [(panel[: q - pd.DateOffset(months=3 * ahead)], panel.loc[[q]]) for q in quarters]
    models = {
        "forest": (create_forest(100), columns),
        "ols": (LinearRegression(), columns),
        "ar1": (LinearRegression(), columns[:1]),
    }
    return {
        name: compute_rmse(pd.concat(compute_errors(*model, target, *split) for split in splits))
        for name, model in models.items()
    }


def main() -> None:
    raw = pd.read_csv(sys.argv[1], index_col="date", parse_dates=True)
    countries = (build_features(country) for _, country in raw.groupby("country"))
    panel = pd.concat(countries).sort_index().loc["2000-01":"2021-04"]  # type: ignore[misc]
    start = time.process_time()
    create_forest(1000).fit(panel[INPUT_COLUMNS], panel.pi)
    seconds = time.process_time() - start
    fit = create_forest(1000, out_of_bag=True).fit(panel[INPUT_COLUMNS], panel.pi)
    out_of_bag = compute_rmse(panel.pi - fit.oob_prediction_)
    ols, ar1 = (
        compute_rmse(compute_errors(LinearRegression(), c, "pi", panel, panel))
        for c in (INPUT_COLUMNS, ["lag"])
    )
    print(json.dumps(dict(rows=len(panel), seconds=seconds, forest=out_of_bag, ols=ols, ar1=ar1)))
    if "--backtest" in sys.argv:
        print(json.dumps({"ahead": 0, **run_backtest(panel, "pi", 1, INPUT_COLUMNS)}))
        for ahead in (2, 4):
            scores = run_backtest(panel, f"in_{ahead}", ahead, ["pi", *DRIVERS])
            print(json.dumps({"ahead": ahead, **scores}))


if __name__ == "__main__":
    main()
