"""Other libraries' models as graveyard models."""

from graveyard.adapters.sklearn_model import SklearnModel
from graveyard.adapters.statsforecast_model import StatsForecastModel

__all__ = ["SklearnModel", "StatsForecastModel"]
