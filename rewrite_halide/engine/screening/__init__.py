"""Finds the parts of a statement in which the e-graph may have a choice. It only skips work, and rewrites nothing."""
