"""Test counts against null models."""
