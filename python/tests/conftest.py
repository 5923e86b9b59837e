import numpy
import pandas
import pytest


@pytest.fixture(autouse=True)
def isolate_files(tmp_path, monkeypatch):
    from graveyard.engine import EXECUTABLE_VARIABLE, find_executable

    monkeypatch.setenv(EXECUTABLE_VARIABLE, find_executable())
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def wide_frame():
    """Three seasonal monthly series of five years, one with a name that looks like a number."""
    generator = numpy.random.default_rng(1)
    season = 10 * numpy.sin(numpy.arange(60) * numpy.pi / 6)
    columns = {name: 100 + season + generator.normal(size=60) for name in ("007", "=b", "c")}
    dates = pandas.date_range("2015-01", periods=60, freq="MS", name="date")
    return pandas.DataFrame(columns, index=dates)


@pytest.fixture
def long_frame(wide_frame):
    frame = wide_frame.reset_index().melt("date", var_name="unique_id", value_name="y")
    return frame.rename(columns={"date": "ds"})
