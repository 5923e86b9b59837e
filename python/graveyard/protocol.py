"""What a Python model receives and returns, and their form in the external protocol."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray

    Values = NDArray[numpy.float64]


class SkipForecast(Exception):
    """Raise it if the model does not apply to a history. The forecast is stored as `skipped`."""


@dataclass(frozen=True)
class Predictor:
    """A covariate. Unknown values are NaN."""

    name: str
    #: The number of its latest values that the study gives to a regression.
    lags: int
    #: One value for each value of the history.
    values: Values
    #: One value for each step if the study declares it `known`, and otherwise None.
    future: Values | None


class Request:
    """One series as of an origin. Nothing in it comes from after the origin, except `future`."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields
        #: The transformed history, oldest first, with gaps filled.
        self.values: Values = convert_values(fields["values"])
        #: The number of periods to forecast after the last value.
        self.step_count: int = fields["steps"]
        self.series: str = fields["series"]
        self.frequency: str = fields["frequency"]
        #: The shortest seasonal period, rounded; 1 if there is none.
        self.season: int = fields["season"]
        self.seasons: list[float] = fields["seasons"]
        #: The seed for every random draw.
        self.seed: int = fields["seed"]
        #: The probabilities at which the engine stores quantiles.
        self.probabilities: list[float] = fields["probabilities"]
        #: The attributes of a pooled series that do not vary over time.
        self.statics: dict[str, str] = fields["statics"]

    @property
    def filled(self) -> list[bool]:
        """Whether each of `values` was filled in instead of observed."""
        return list(self._fields["filled"])

    @property
    def dates(self) -> list[str | int]:
        """The start of each value's period: an ISO 8601 date or timestamp, or an integer."""
        return list(self._fields["dates"])

    @property
    def future_dates(self) -> list[str | int]:
        """The start of each step's period."""
        return list(self._fields["future_dates"])

    @property
    def predictors(self) -> list[Predictor]:
        return [
            Predictor(
                fields["name"],
                fields["lags"],
                convert_values(fields["values"]),
                convert_values(fields["future"]) if fields["known"] else None,
            )
            for fields in self._fields["predictors"]
        ]


@dataclass(frozen=True)
class Forecast:
    """A forecast with more than its points. Each array has one value for each step."""

    points: ArrayLike
    #: The quantiles by probability, such as `{0.1: lows, 0.9: highs}`.
    quantiles: Mapping[float, ArrayLike] | None = None
    #: The selected specification, for the `detail` column.
    detail: str = ""


def convert_values(values: ArrayLike) -> Values:
    import numpy

    return numpy.asarray(values, dtype=numpy.float64)


def encode_forecast(result: Forecast | ArrayLike, step_count: int) -> dict[str, Any]:
    """Convert a model's return value to the fields of a reply."""

    def encode_steps(values: ArrayLike) -> list[float | None]:
        steps: list[float] = convert_values(values).ravel().tolist()
        if len(steps) != step_count:
            raise ValueError(f"the model returned {len(steps)} values for {step_count} steps")
        # JSON has no NaN or infinity. The engine reports a null as a non-finite prediction.
        return [value if value - value == 0 else None for value in steps]

    if not isinstance(result, Forecast):
        return {"forecast": encode_steps(result)}
    reply: dict[str, Any] = {"forecast": encode_steps(result.points), "detail": str(result.detail)}
    if result.quantiles:
        quantiles = result.quantiles.items()
        reply["quantiles"] = {str(float(key)): encode_steps(row) for key, row in quantiles}
    return reply
