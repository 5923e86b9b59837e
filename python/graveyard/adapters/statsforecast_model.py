"""A statsforecast model as a graveyard model."""

from __future__ import annotations

import copy
import functools
from typing import Any

from graveyard.errors import InputError
from graveyard.function_model import PythonModel
from graveyard.protocol import Forecast, Request, SkipForecast


class StatsForecastModel(PythonModel):
    """A model such as `statsforecast.models.AutoETS(season_length=12)`, fitted at each origin.

    It receives the `known` predictors as exogenous variables if it uses any. With `quantiles`, its
    own prediction intervals are stored, if it has them.
    """

    def __init__(self, name: str, model: Any, quantiles: bool = True, **settings: Any) -> None:
        if isinstance(model, type) or not hasattr(model, "forecast"):
            raise InputError(f"the model `{name}` needs an instance of a statsforecast model")
        forecaster = functools.partial(forecast_requests, model, quantiles)
        super().__init__(name, forecaster, {"dates": False} | settings)


def forecast_requests(model: Any, has_quantiles: bool, requests: list[Request]) -> list[Forecast]:
    return [forecast_request(model, has_quantiles, request) for request in requests]


def forecast_request(model: Any, has_quantiles: bool, request: Request) -> Forecast:
    import numpy

    inputs: dict[str, Any] = {"y": request.values, "h": request.step_count}
    known = [(it.values, it.future) for it in request.predictors if it.future is not None]
    if known and getattr(model, "uses_exog", False):
        inputs["X"], inputs["X_future"] = map(numpy.column_stack, zip(*known, strict=True))
        if numpy.isnan(inputs["X"]).any() or numpy.isnan(inputs["X_future"]).any():
            raise SkipForecast("a `known` predictor has missing values")
    tails = [probability for probability in request.probabilities if probability < 0.5]
    levels = {tail: round(100 - 200 * tail, 6) for tail in tails}
    if has_quantiles:
        try:
            output = copy.deepcopy(model).forecast(**inputs, level=sorted(levels.values()))
            quantiles = {tail: output[f"lo-{level}"] for tail, level in levels.items()}
            quantiles |= {round(1 - tail, 9): output[f"hi-{it}"] for tail, it in levels.items()}
            if numpy.isfinite(list(quantiles.values())).all():
                return Forecast(output["mean"], quantiles)
        except Exception:
            # A model without intervals raises a bare Exception. Any other error recurs below.
            pass
    return Forecast(copy.deepcopy(model).forecast(**inputs)["mean"])
