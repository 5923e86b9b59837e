"""Python callables as models. Each runs in worker processes, one for each core."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from graveyard.errors import InputError
from graveyard.protocol import Request
from graveyard.serialisation import serialise_callable

# It finds this package even if the caller made it importable through `sys.path`.
WORKER_SCRIPT = (
    "import sys; sys.path.append(sys.argv[1]); from graveyard import worker; worker.main()"
)
PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class PythonModel:
    """A named callable from a list of requests to their forecasts, with its study settings."""

    def __init__(
        self, name: str, forecaster: Callable[[list[Request]], Any], settings: dict[str, Any]
    ) -> None:
        self.name = name
        self.forecaster = forecaster
        self.settings = settings

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def build_entry(self) -> dict[str, Any]:
        """Return the model's entry in the study's `models`."""
        setup, fingerprint = serialise_callable(self.forecaster, self.name)
        return {
            "name": self.name,
            "kind": "external",
            "command": [sys.executable, "-P", "-c", WORKER_SCRIPT, PACKAGE_PARENT],
            "options": {"fingerprint": fingerprint},
            "setup": setup,
            "future_values": True,
        } | self.settings


class FunctionModel(PythonModel):
    """A model that calls `function(history, step_count)` for each series and origin.

    `history` is a NumPy array. The function returns `step_count` numbers or a `Forecast`. If it has
    a parameter named `request`, that receives the whole `Request`, with dates and predictors.
    `settings` are those of any model in a study, such as `timeout` or `fit_transform`.
    """

    def __init__(self, name: str, function: Callable[..., Any], **settings: Any) -> None:
        check_callable(name, function)
        try:
            takes_request = "request" in inspect.signature(function).parameters
        except ValueError:  # Some built-in callables have no signature.
            takes_request = False
        forecaster = functools.partial(call_for_each_request, function, takes_request)
        unused_inputs = {} if takes_request else {"dates": False, "predictors": []}
        super().__init__(name, forecaster, unused_inputs | settings)


class BatchFunctionModel(PythonModel):
    """A model that calls `function(requests)`, which returns one forecast for each `Request`.

    The requests are up to `batch_size` different series at one origin, and a forecast must not
    depend on the others in its batch. With `pooled=True` they are all series, and it may.
    """

    def __init__(
        self,
        name: str,
        function: Callable[[list[Request]], Sequence[Any]],
        batch_size: int = 32,
        **settings: Any,
    ) -> None:
        check_callable(name, function)
        super().__init__(name, function, {"batch_size": batch_size} | settings)


def check_callable(name: str, function: object) -> None:
    if not callable(function):
        raise InputError(f"the model `{name}` needs a callable; got {type(function).__name__}")


def call_for_each_request(
    function: Callable[..., Any], takes_request: bool, requests: list[Request]
) -> list[Any]:
    return [
        function(it.values, it.step_count, **({"request": it} if takes_request else {}))
        for it in requests
    ]
