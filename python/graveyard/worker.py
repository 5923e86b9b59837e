"""The program that runs a Python model for the engine: `python -m graveyard.worker`."""

from __future__ import annotations

import json
import os
import random
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from graveyard.protocol import Request, SkipForecast, encode_forecast
from graveyard.serialisation import load_callable

Reply = dict[str, Any]
Forecaster = Callable[[list[Request]], Sequence[Any]]


def describe_exception(exception: Exception) -> Reply:
    if isinstance(exception, SkipForecast):
        return {"skip": str(exception) or "skipped by the model"}
    return {"error": traceback.format_exception_only(exception)[-1].strip()}


def encode_result(result: Any, request: Request) -> Reply:
    try:
        if isinstance(result, Exception):
            return describe_exception(result)
        return encode_forecast(result, request.step_count)
    except (TypeError, ValueError) as exception:
        return describe_exception(exception)


def build_replies(forecaster: Forecaster, requests: list[Request]) -> list[Reply]:
    # A model that uses the global generators is then a pure function of its request.
    random.seed(requests[0].seed)
    numpy.random.seed(requests[0].seed)
    try:
        results = list(forecaster(requests))
        if len(results) != len(requests):
            raise ValueError(f"the model returned {len(results)} forecasts for {len(requests)}")
    except Exception as exception:
        return [describe_exception(exception)] * len(requests)
    return [encode_result(*pair) for pair in zip(results, requests, strict=True)]


def main() -> None:
    # Anything that the model or a native library prints goes to standard error.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin.buffer:
        fields = json.loads(line)
        if "setup" in fields:
            forecaster: Forecaster = load_callable(fields["setup"])
        if "histories" in fields:
            requests = [Request(fields | history) for history in fields["histories"]]
            reply: Reply = {"forecasts": build_replies(forecaster, requests)}
        else:
            reply = build_replies(forecaster, [Request(fields)])[0]
        replies.write(json.dumps(reply | {"id": fields["id"]}) + "\n")
        replies.flush()


if __name__ == "__main__":
    main()
