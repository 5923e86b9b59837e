"""A scikit-learn regressor on lags and covariates as a graveyard model."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from graveyard.errors import InputError
from graveyard.function_model import PythonModel
from graveyard.protocol import Request

if TYPE_CHECKING:
    from graveyard.protocol import Values


class SklearnModel(PythonModel):
    """A copy of `regressor`, fitted at each origin to `lags` past values and the predictors.

    `lags` defaults to one season, and at least 4. With `pooled=True`, one copy is fitted to all
    series, each in units of its own mean magnitude. A `random_state` of None takes the fit's seed.
    """

    def __init__(
        self,
        name: str,
        regressor: Any,
        lags: int | None = None,
        pooled: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(regressor, type) or not hasattr(regressor, "get_params"):
            raise InputError(f"the model `{name}` needs an instance of a scikit-learn regressor")
        if lags is not None and lags < 1:
            raise InputError(f"`lags` of the model `{name}` must be at least 1; got {lags}")
        from sklearn.base import clone

        forecaster = functools.partial(forecast_requests, clone(regressor), lags, pooled)
        super().__init__(name, forecaster, {"dates": False, "pooled": pooled} | settings)


def forecast_requests(
    regressor: Any, lag_count: int | None, is_pooled: bool, requests: list[Request]
) -> list[Values | Exception]:
    # It imports NumPy, which the calling process does not need for this adapter.
    from graveyard.adapters.lag_regression import forecast_with_regressor

    default_lag_count = min(max(requests[0].season, 4), 52)
    return forecast_with_regressor(regressor, lag_count or default_lag_count, is_pooled, requests)
