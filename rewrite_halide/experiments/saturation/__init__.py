"""One run of equality saturation, under settings and hard limits."""
