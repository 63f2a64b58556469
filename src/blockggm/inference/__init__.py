"""Tests of edges and of differences."""
