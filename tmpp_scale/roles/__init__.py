"""Roles over time: features per snapshot, RegRole and its kin, and forecasts."""
