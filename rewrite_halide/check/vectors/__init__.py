"""Rewrites with ramps, broadcasts, shuffles or loads."""
