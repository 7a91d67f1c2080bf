"""Imports the modules that register other outcomes."""

from ._calls import ClassCalls
from ._forecasts import RiskForecast, ValueForecast

Output = ClassCalls | RiskForecast | ValueForecast
