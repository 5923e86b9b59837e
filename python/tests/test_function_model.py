import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import graveyard as gy
import numpy
import pytest

PACKAGE_PARENT = str(Path(gy.__file__).parent.parent)
STUDY = {"horizons": [1, 3], "origins": 4, "progress": False}


def select_rows(run, model):
    forecasts = run.load_forecasts()
    return forecasts[forecasts.model == model].reset_index(drop=True)


def start_script(source):
    environment = os.environ | {"PYTHONPATH": PACKAGE_PARENT, "PYTHONHASHSEED": "random"}
    command = [sys.executable, "-c", source]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_a_function_that_prints_has_the_forecasts_of_its_built_in_twin(wide_frame):
    def repeat_last(history, step_count):
        print("noise on standard output")
        return [history[-1]] * step_count

    run = gy.run_backtest(wide_frame, models=[gy.FunctionModel("last", repeat_last)], **STUDY)
    assert select_rows(run, "last").prediction.equals(select_rows(run, "naive").prediction)
    forecast = gy.open_run(run.directory).make_forecast(models="last", series="c")
    assert set(forecast.prediction) == {wide_frame.c.iloc[-1]}


def test_a_request_ends_at_its_origin_and_may_return_quantiles(wide_frame):
    def describe(history, step_count, request):
        assert len(request.dates) == len(history) and len(request.future_dates) == step_count
        points = numpy.full(step_count, history[-1])
        return gy.Forecast(points, {0.1: points - 1, 0.9: points + 3}, request.dates[-1])

    models = [gy.FunctionModel("own", describe)]
    run = gy.run_backtest(wide_frame, models=models, distribution="model", **STUDY)
    rows = select_rows(run, "own")
    assert rows.detail.tolist() == rows.origin.dt.strftime("%F").tolist()
    forecast = run.make_forecast(models="own", levels=80)
    assert numpy.allclose(forecast.high_80 - forecast.prediction, 3)
    assert numpy.allclose(forecast.prediction - forecast.low_80, 1)


def test_exceptions_crashes_and_bad_results_fail_only_their_fits(wide_frame):
    def misbehave(history, step_count):
        if len(history) == 54:
            raise ZeroDivisionError("no variance")
        if len(history) == 55:
            raise gy.SkipForecast("too short")
        if len(history) == 56:
            os.abort()
        return {57: [numpy.nan] * step_count, 58: [1.0, 2.0]}.get(len(history), [1.0])

    models = [gy.FunctionModel("own", misbehave)]
    run = gy.run_backtest(wide_frame[["c"]], models=models, horizons=1, origins=6, progress=False)
    rows = select_rows(run, "own")
    assert rows.status.tolist() == ["failed", "skipped", "failed", "failed", "failed", "ok"]
    expected = ["ZeroDivisionError: no variance", "too short", "SIGABRT", "non-finite", "2 values"]
    for detail, text in zip(rows.detail[:5], expected, strict=True):
        assert text in detail


def test_a_batch_holds_distinct_series_at_one_origin(wide_frame):
    def forecast_batch(requests):
        assert len({request.dates[-1] for request in requests}) == 1
        assert len({request.series for request in requests}) == len(requests)
        detail = str(len(requests))
        return [gy.Forecast([it.values[-1]] * it.step_count, detail=detail) for it in requests]

    models = [gy.BatchFunctionModel("own", forecast_batch, batch_size=3)]
    run = gy.run_backtest(wide_frame, models=models, jobs=1, **STUDY)
    assert set(select_rows(run, "own").detail) == {"3"}
    assert select_rows(run, "own").prediction.equals(select_rows(run, "naive").prediction)


SESSION = """
import dataclasses, functools, numpy, pandas, graveyard as gy
{padding}
@dataclasses.dataclass
class Weights:
    values: numpy.ndarray
    def apply(self, history): return float(history[-2:] @ self.values)
@functools.cache
def get_offset(): return {offset}
weights, names = Weights(numpy.array([{weight}, 0.5])), {{"a", "b", "c"}}
def forecast(history, step_count):
    # The offset affects only one origin, so that replaying another fit cannot reveal it.
    offset = get_offset() if len(history) == 21 and "a" in names else 0
    return [weights.apply(history) + offset] * step_count
frame = pandas.Series(numpy.arange(24.0), pandas.date_range("2020-01", periods=24, freq="MS"))
models = [gy.FunctionModel("own", forecast)]
run = gy.run_backtest(frame, models=models, horizons=1, origins=12, progress=False)
print(run.counts["computed"], run.counts["failed"])
"""


def test_a_restart_reuses_the_fits_and_an_edit_recomputes_them():
    for padding, weight, offset, expected in [
        ("", 0.5, 0, "24 0"),
        ("\n# A comment moves every line.\nunused = 1\n", 0.5, 0, "0 0"),
        ("", 0.25, 0, "12 0"),
        ("", 0.25, 1, "12 0"),
        ("", 0.5, 0, "0 0"),
    ]:
        script = start_script(SESSION.format(padding=padding, weight=weight, offset=offset))
        assert script.communicate()[0].strip() == expected


def test_an_interrupt_saves_the_work_and_the_same_call_resumes(wide_frame):
    wide_frame.to_parquet("data.parquet")
    source = """
import os, time, graveyard as gy
def forecast(history, step_count, request):
    while request.series == "c" and not os.path.exists("released"):
        open("blocked", "w").close()
        time.sleep(0.01)
    return [history[-1]]
try:
    run = gy.run_backtest("data.parquet", models=[gy.FunctionModel("own", forecast)], horizons=1,
                          origins=20, jobs=1, progress=False)
    print(run.counts["reused"], run.counts["computed"])
except KeyboardInterrupt:
    print("interrupted")
"""
    script = start_script(source)
    while not os.path.exists("blocked") and script.poll() is None:
        time.sleep(0.01)
    script.send_signal(signal.SIGINT)
    assert script.communicate()[0].strip() == "interrupted"
    Path("released").touch()
    reused_count, computed_count = map(int, start_script(source).communicate()[0].split())
    assert reused_count >= 40 and computed_count >= 20 and reused_count + computed_count == 120


def test_an_unpicklable_function_is_an_input_error(wide_frame):
    generator = (value for value in range(3))
    with pytest.raises(gy.InputError, match="cannot send `own` to a worker"):
        gy.run_backtest(wide_frame, models=[gy.FunctionModel("own", lambda *_: next(generator))])
