"""Forecasts of roles, their backtests, and what departs from them."""
