"""Time a training step of the pooled networks in PyTorch: python global_networks.py STEP_COUNT

Prints the CPU seconds of a step and the parameter count of each network, as JSON. The networks
have graveyard's pooled defaults for monthly data and 18 steps. Their batch is prepared once.
"""

from __future__ import annotations

import json
import sys
import time

import torch
from torch import Tensor, nn

BATCH_SIZE, WINDOW, STEPS, CONTEXT, PATCHES = 256, 72, 18, 3, 6
WARM_UP_STEP_COUNT = 10


def build_perceptron(*widths: int) -> nn.Module:
    pairs = zip(widths, widths[1:], strict=False)
    layers = [layer for pair in pairs for layer in (nn.ReLU(inplace=True), nn.Linear(*pair))]
    return nn.Sequential(*layers[1:])


class NBeats(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = (WINDOW + CONTEXT, 128, 128, WINDOW + STEPS)
        self.blocks = nn.ModuleList(build_perceptron(*widths) for _ in range(3))

    def forward(self, periods: Tensor, context: Tensor) -> Tensor:
        residual, mask, forecasts = periods[:, :, 0], periods[:, :, 1].contiguous(), []
        for block in self.blocks:
            backcast, forecast = block(torch.cat([residual, context], 1)).split([WINDOW, STEPS], 1)
            residual = (residual + backcast) * mask
            forecasts.append(forecast)
        return sum(forecasts[1:], forecasts[0])


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2 * WINDOW // PATCHES, 64, batch_first=True)
        self.head = build_perceptron(64 + CONTEXT, 256, STEPS)

    def forward(self, periods: Tensor, context: Tensor) -> Tensor:
        _, (state, _) = self.lstm(periods.view(BATCH_SIZE, PATCHES, -1))
        return self.head(torch.cat([state[0], context], 1))


def measure_step(network: nn.Module, step_count: int) -> float:
    periods, context = torch.randn(BATCH_SIZE, WINDOW, 2), torch.randn(BATCH_SIZE, CONTEXT)
    targets, offset = torch.randn(BATCH_SIZE, STEPS), 10.0
    adam = torch.optim.Adam(network.parameters(), 5e-3, fused=True)
    for step in range(WARM_UP_STEP_COUNT + step_count):
        if step == WARM_UP_STEP_COUNT:
            start = time.process_time()
        adam.zero_grad()
        points = network(periods, context)
        magnitudes = (points + offset).abs() + (targets + offset).abs()
        (2 * (points - targets).abs() / magnitudes).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        adam.step()
    return (time.process_time() - start) / step_count


def main() -> None:
    torch.set_num_threads(1)
    networks: dict[str, nn.Module] = {"nbeats": NBeats(), "lstm": Lstm()}
    results = {
        kind: {
            "seconds": measure_step(network, int(sys.argv[1])),
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
        }
        for kind, network in networks.items()
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
