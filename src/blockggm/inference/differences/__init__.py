"""Tests of a difference between networks."""
