"""Backtest forecasts from Python: does any model really beat the naive forecast?

The package is a client of the `graveyard` executable, which it runs as a child process. Its modules
import pyarrow, narwhals and tqdm on first use, so that worker processes start quickly.
"""

from graveyard.adapters import SklearnModel, StatsForecastModel
from graveyard.backtest import run_backtest
from graveyard.errors import EngineError, GraveyardError, InputError
from graveyard.function_model import BatchFunctionModel, FunctionModel
from graveyard.protocol import Forecast, Predictor, Request, SkipForecast
from graveyard.run import Chart, Run, open_run

__all__ = [
    "BatchFunctionModel",
    "Chart",
    "EngineError",
    "Forecast",
    "FunctionModel",
    "GraveyardError",
    "InputError",
    "Predictor",
    "Request",
    "Run",
    "SkipForecast",
    "SklearnModel",
    "StatsForecastModel",
    "open_run",
    "run_backtest",
]
