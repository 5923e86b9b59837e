"""Turns histories into the rows of a regression, and a fitted regressor into forecasts.

The strategy is recursive: one fit predicts the next value, and reads its own forecasts. A predictor
that is not `known` has no future to read, so it makes the strategy direct: one fit for each step.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy
from sklearn.base import clone

from graveyard.protocol import Request, SkipForecast

if TYPE_CHECKING:
    from graveyard.protocol import Values


class LaggedSeries:
    """One history, extended by its forecast steps."""

    def __init__(self, request: Request, lag_count: int, is_pooled: bool) -> None:
        self.length, self.lag_count = len(request.values), lag_count
        magnitude = float(numpy.abs(request.values).mean())
        self.scale = magnitude if is_pooled and magnitude > 0 else 1.0
        unknown_steps = numpy.full(request.step_count, numpy.nan)
        self.values = numpy.append(request.values / self.scale, unknown_steps)
        # A filled value may be an input, but is never a target.
        self.targets = numpy.where(request.filled, numpy.nan, self.values[: self.length])
        predictors = request.predictors
        self.past = [(carry_forward(it.values), it.lags) for it in predictors if it.future is None]
        self.known = [
            numpy.append(it.values, it.future) for it in predictors if it.future is not None
        ]

    def build_rows(self, ends: Any, step: int) -> Values:
        """Build the inputs for the value `step` periods after each index in `ends`."""
        lagged = [(self.values, self.lag_count), *self.past]
        # An index before the start repeats the first value.
        columns = [
            values[numpy.maximum(ends - lag, 0)] for values, count in lagged for lag in range(count)
        ]
        return numpy.column_stack(columns + [values[ends + step] for values in self.known])

    def build_training_rows(self, step: int) -> tuple[Values, Values]:
        ends = numpy.arange(self.lag_count - 1, self.length - step)
        rows, targets = self.build_rows(ends, step), self.targets[ends + step]
        is_complete = numpy.isfinite(rows).all(axis=1) & numpy.isfinite(targets)
        return rows[is_complete], targets[is_complete]


def carry_forward(values: Values) -> Values:
    indices = numpy.where(numpy.isnan(values), 0, numpy.arange(len(values)))
    return values[numpy.maximum.accumulate(indices)]


def fit_regressor(regressor: Any, members: list[LaggedSeries], step: int, seed: int) -> Any:
    rows, targets = zip(*(member.build_training_rows(step) for member in members), strict=True)
    if sum(map(len, targets)) < 2:
        raise SkipForecast(
            f"{members[0].lag_count} lags leave under 2 complete rows at step {step}"
        )
    parameters = regressor.get_params()
    seeds = {
        it: seed for it in parameters if it.endswith("random_state") and parameters[it] is None
    }
    fitted = clone(regressor).set_params(**seeds)
    return fitted.fit(numpy.concatenate(rows), numpy.concatenate(targets))


def forecast_with_regressor(
    regressor: Any, lag_count: int, is_pooled: bool, requests: list[Request]
) -> list[Values | Exception]:
    members = [LaggedSeries(request, lag_count, is_pooled) for request in requests]
    is_direct = bool(members[0].past)
    for step in range(1, requests[0].step_count + 1):
        lead = step if is_direct else 1
        if lead == step:
            fitted = fit_regressor(regressor, members, lead, requests[0].seed)
        rows = numpy.concatenate(
            [it.build_rows(numpy.array([it.length - 1 + step - lead]), lead) for it in members]
        )
        predictions = numpy.full(len(members), numpy.nan)
        if (is_complete := numpy.isfinite(rows).all(axis=1)).any():
            predictions[is_complete] = numpy.ravel(fitted.predict(rows[is_complete]))
        for member, prediction in zip(members, predictions, strict=True):
            member.values[member.length - 1 + step] = prediction
    paths = [member.values[member.length :] * member.scale for member in members]
    missing_input = SkipForecast("a predictor has no value for the forecast")
    return [missing_input if numpy.isnan(path).all() else path for path in paths]
