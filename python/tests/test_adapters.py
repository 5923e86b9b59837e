import graveyard as gy
import numpy
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from statsforecast import models as statsforecast_models

STUDY = {"horizons": [1, 3], "origins": 3, "progress": False}


def get_predictions(run, model):
    forecasts = run.load_forecasts()
    assert set(forecasts.status) == {"ok"}, set(forecasts.detail)
    return forecasts[forecasts.model == model].prediction.to_numpy()


def test_a_linear_regressor_agrees_with_the_built_in_regression(wide_frame):
    for strategy, predictors in [("recursive", []), ("direct", [{"id": "007", "lags": 2}])]:
        models = [
            gy.SklearnModel("own", LinearRegression(), lags=3),
            {"kind": "ols", "lags": 3, "strategy": strategy},
        ]
        run = gy.run_backtest(
            wide_frame, models=models, series=["c"], predictors=predictors, **STUDY
        )
        assert get_predictions(run, "own") == pytest.approx(get_predictions(run, "ols"))


def test_known_predictors_are_used_at_their_future_values(wide_frame):
    frame = wide_frame.assign(y=3 * wide_frame.c + 1)
    models = [
        gy.SklearnModel("sklearn", LinearRegression(), lags=1),
        gy.StatsForecastModel("statsforecast", statsforecast_models.ARIMA((0, 0, 0))),
    ]
    frame.y += numpy.random.default_rng(2).normal(scale=1e-3, size=len(frame))
    predictors = [{"id": "c", "known": True}]
    run = gy.run_backtest(frame, models=models, series=["y"], predictors=predictors, **STUDY)
    errors = run.load_forecasts().groupby("model").abs_error.max()
    assert errors["sklearn"] < 0.01 and errors["statsforecast"] < 0.01 and errors["naive"] > 1


@pytest.mark.parametrize("pooled", [False, True])
def test_a_forest_is_pure_and_sees_nothing_past_the_origin(wide_frame, pooled):
    models = [gy.SklearnModel("own", RandomForestRegressor(5), pooled=pooled)]
    first = gy.run_backtest(wide_frame, models=models, output_directory="first", jobs=1, **STUDY)
    changed = wide_frame.copy()
    changed.iloc[-3:] = 1e6
    second = gy.run_backtest(changed, models=models, output_directory="second", jobs=2, **STUDY)
    assert get_predictions(first, "own").tolist() == get_predictions(second, "own").tolist()

    changed = wide_frame.assign(**{"007": wide_frame["007"].to_numpy()[::-1]})
    third = gy.run_backtest(changed, models=models, output_directory="third", **STUDY)
    is_equal = get_predictions(first, "own")[-6:] == get_predictions(third, "own")[-6:]
    assert is_equal.all() != pooled


def test_a_statsforecast_model_keeps_its_points_and_intervals(wide_frame):
    model = statsforecast_models.RandomWalkWithDrift()
    models = [
        gy.StatsForecastModel("own", model),
        gy.StatsForecastModel("no_intervals", statsforecast_models.WindowAverage(2)),
    ]
    run = gy.run_backtest(wide_frame[["c"]], models=models, distribution="model", **STUDY)
    assert len(get_predictions(run, "no_intervals")) == 6
    expected = model.forecast(wide_frame.c.to_numpy(), 3, level=[80])
    forecast = run.make_forecast(models="own", levels=80)
    assert forecast.prediction.tolist() == expected["mean"].tolist()
    assert forecast.high_80.to_numpy() == pytest.approx(expected["hi-80"], rel=1e-4)
