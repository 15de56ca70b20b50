"""The questions that the compiler puts to the e-graph."""
