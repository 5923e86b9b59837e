import subprocess

import graveyard as gy
import numpy
import pandas
import polars
import pyarrow
import pytest
from graveyard.engine import find_executable

STUDY = {"models": ["naive", "ets"], "horizons": [1, 3], "origins": 4, "progress": False}


def read_predictions(directory):
    frame = pandas.read_parquet(f"{directory}/forecasts.parquet")
    return frame.sort_values(["series", "model", "origin", "horizon"]).prediction.tolist()


def test_every_kind_and_layout_gives_the_command_lines_bits(wide_frame, long_frame):
    wide_frame.to_csv("data.csv")
    flags = "--models naive,ets --horizons 1,3 --origins 4 --out cli".split()
    subprocess.run([find_executable(), "backtest", "data.csv", *flags], check=True)
    inputs = [
        (wide_frame, pandas.DataFrame),
        (wide_frame.to_period("M"), pandas.DataFrame),
        (wide_frame.tz_localize("Asia/Tokyo"), pandas.DataFrame),
        (long_frame.sample(frac=1, random_state=0), pandas.DataFrame),
        (long_frame.set_index(["unique_id", "ds"]), pandas.DataFrame),
        (long_frame.astype({"unique_id": "category"}), pandas.DataFrame),
        (polars.from_pandas(long_frame), polars.DataFrame),
        (polars.from_pandas(long_frame).lazy(), polars.DataFrame),
        (pyarrow.Table.from_pandas(long_frame), pyarrow.Table),
        ("data.csv", pandas.DataFrame),
    ]
    for index, (data, expected_type) in enumerate(inputs):
        run = gy.run_backtest(data, output_directory=f"run{index}", **STUDY)
        assert read_predictions(run.directory) == read_predictions("cli"), index
        assert isinstance(run.load_forecasts(), expected_type)


def test_a_series_with_a_range_of_years_is_annual():
    series = pandas.Series(
        numpy.arange(30.0) ** 2, index=pandas.RangeIndex(1990, 2020, name="year")
    )
    run = gy.run_backtest(series, models="drift", horizons=1, origins=1, progress=False)
    assert set(run.load_forecasts().target) == {pandas.Timestamp("2019")}


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_tables_and_forecasts_keep_names_and_dates(wide_frame, backend):
    gy.run_backtest(wide_frame, output_directory="run", **STUDY)
    run = gy.open_run("run", backend)
    assert pyarrow.table(run.load_table("leaderboard"))["model"].to_pylist() == ["ets", "naive"]
    assert set(pyarrow.table(run.load_table("series"))["series"].to_pylist()) == {"007", "=b", "c"}
    forecast = pyarrow.table(run.make_forecast(series=["007"], horizons=range(1, 3), levels=[90]))
    assert forecast["series"].to_pylist() == ["007", "007"]
    assert [it.isoformat()[:10] for it in forecast["target"].to_pylist()] == [
        "2020-01-01",
        "2020-02-01",
    ]
    rows = forecast.to_pylist()
    assert all(row["low_90"] < row["prediction"] < row["high_90"] for row in rows)


def test_a_run_displays_its_leaderboard_report_and_chart(wide_frame):
    run = gy.run_backtest(wide_frame, **STUDY)
    assert "| 1 | ets |" in str(run)
    assert "<td>1</td><td>ets</td>" in run._repr_html_() and "Which model?" in run._repr_html_()
    assert ">c</text>" in run.plot_forecast("c")._repr_svg_()
    assert "benchmark <code>ets</code>" in run.write_report(benchmark="ets").read_text()
    assert run.load_table("options").benchmark[0] == "ets"


def test_any_study_key_is_a_keyword(wide_frame):
    run = gy.run_backtest(
        wide_frame,
        models=[{"kind": "rolling_mean", "window": numpy.int64(2)}],
        benchmark="drift",
        series=["c"],
        transform="log",
        horizons=range(1, 3),
        origins={"from": pandas.Timestamp("2019-09-01")},
        data={"to": "2019-12"},
        progress=False,
    )
    forecasts = run.load_forecasts()
    assert set(forecasts.model) == {"drift", "rolling_mean"} and len(forecasts) == 8
    assert forecasts.actual.iloc[0] == pytest.approx(numpy.log(wide_frame.c["2019-10-01"]))


def test_errors_are_typed_and_have_the_engines_message(wide_frame, monkeypatch):
    with pytest.raises(gy.InputError, match="models.0.: unknown model kind `arimaa`") as error:
        gy.run_backtest(wide_frame, models=["arimaa"])
    assert "did you mean `arima`?" in error.value.help
    with pytest.raises(gy.InputError, match="horizon`"):
        gy.run_backtest(wide_frame, horizon=3)
    with pytest.raises(gy.InputError, match="cannot read the frame"):
        gy.run_backtest(wide_frame.iloc[:, :0])
    with pytest.raises(gy.InputError, match="got list"):
        gy.run_backtest([1.0, 2.0])
    with pytest.raises(gy.InputError, match="FunctionModel"):
        gy.run_backtest(wide_frame, models=[lambda history, step_count: history])
    with pytest.raises(gy.InputError, match="absent"):
        gy.open_run("absent")
    with pytest.raises(gy.InputError, match="unknown table `board`"):
        gy.run_backtest(wide_frame, **STUDY).load_table("board")
    monkeypatch.setenv("GRAVEYARD_EXECUTABLE", "absent")
    with pytest.raises(gy.EngineError, match="cannot start"):
        gy.run_backtest(wide_frame)
