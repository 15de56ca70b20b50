"""Refits the automatic scheduler's prices to timed random pipelines."""
