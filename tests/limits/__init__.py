"""Tests of the limits that docs/limits.md states."""
