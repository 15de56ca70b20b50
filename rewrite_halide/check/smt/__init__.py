"""Expressions in SMT-LIB, and the solver that is asked about them."""
