"""Tests with software that is too large for `make test`. Their targets in packaging/targets.mk install it."""

from system.conftest import cluster, lab  # noqa: F401
