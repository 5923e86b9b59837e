"""The CPI study on PyTorch: python cpi_lstm.py FRED-MD.csv

Prints one JSON line for the baselines, and one for each of five seeds of the network.
"""

from __future__ import annotations

import copy
import json
import sys
import time

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import RandomForestRegressor
from statsmodels.tsa.ar_model import ar_select_order
from torch import nn

MONTH_COUNT, WINDOW = 690, 24
Examples = tuple[torch.Tensor, torch.Tensor]


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(30, 64, 2, batch_first=True, dropout=0.2)
        self.head = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, window: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(window)[0][:, -1])[:, 0]


def select_features(changes: pd.DataFrame, y: np.ndarray, training: int) -> torch.Tensor:
    """Return the 30 selected columns, standardised on the training part."""
    x = changes.loc[:, changes.iloc[:training].notna().mean() > 0.9]
    x = ((x - x.iloc[:training].mean()) / x.iloc[:training].std()).fillna(0)
    known = x.iloc[: training - 1]
    known_y = pd.Series(y[: training - 1], known.index)
    correlated = known.corrwith(known_y).abs().nlargest(60).index
    forest = RandomForestRegressor(300, max_features=1 / 3, random_state=0)
    importances = forest.fit(known[correlated], known_y).feature_importances_
    selected = pd.Series(importances, correlated).nlargest(30).index
    return torch.tensor(x[selected].to_numpy(), dtype=torch.float32)


def train_network(training: Examples, validation: Examples) -> tuple[Network, float, int]:
    """Return the best network, its validation loss, and the number of epochs that were run."""
    net = Network()
    adam = torch.optim.Adam(net.parameters(), 1e-3, weight_decay=1e-5, fused=True)
    best_loss, best_epoch, best_weights = np.inf, 0, None
    for epoch in range(200):
        net.train()
        for batch in torch.randperm(len(training[0])).split(32):
            adam.zero_grad()
            nn.functional.mse_loss(net(training[0][batch]), training[1][batch]).backward()
            nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            adam.step()
        net.eval()
        with torch.no_grad():
            loss = nn.functional.mse_loss(net(validation[0]), validation[1]).item()
        if loss < best_loss:
            best_loss, best_epoch, best_weights = loss, epoch, copy.deepcopy(net.state_dict())
        elif epoch - best_epoch >= 15:
            break
    net.load_state_dict(best_weights)
    return net, best_loss, epoch + 1


def main() -> None:
    torch.set_num_threads(1)
    changes = pd.read_csv(sys.argv[1], skiprows=[1], index_col=0).iloc[:MONTH_COUNT].diff().iloc[1:]
    cpi, n = changes.CPIAUCSL.to_numpy(), len(changes)
    y = np.append(cpi[1:], np.nan)  # Row t's target is the change in month t + 1.
    training_end, validation_end = int(0.7 * n), int(0.85 * n)
    parts = (
        np.arange(WINDOW - 1, training_end - 1),
        np.arange(training_end - 1, validation_end - 1),
        np.arange(validation_end - 1, n - 1),
    )
    features, test = select_features(changes, y, training_end), parts[2]
    mean, deviation = y[: training_end - 1].mean(), y[: training_end - 1].std()
    target = torch.tensor((y - mean) / deviation, dtype=torch.float32)
    training, validation, (x_test, _) = (
        (torch.stack([features[t + 1 - WINDOW : t + 1] for t in rows]), target[rows])
        for rows in parts
    )

    def compute_rmse(forecast: float | np.ndarray) -> float:
        return float(np.sqrt(np.mean((y[test] - forecast) ** 2)))

    ar = ar_select_order(cpi[:training_end], 12, ic="aic").model.fit().params
    ar_forecast = np.array([ar[0] + ar[1:] @ cpi[t::-1][: len(ar) - 1] for t in test])
    print(
        json.dumps(
            {
                "zero": compute_rmse(0),
                "mean": compute_rmse(mean),
                "autoreg": compute_rmse(ar_forecast),
            }
        )
    )
    for seed in range(5):
        start = time.process_time()
        torch.manual_seed(seed)
        net, loss, epochs = train_network(training, validation)
        error = compute_rmse(mean + deviation * net(x_test).detach().numpy())
        seconds = time.process_time() - start
        print(json.dumps({"validation": loss, "rmse": error, "epochs": epochs, "seconds": seconds}))


if __name__ == "__main__":
    main()
