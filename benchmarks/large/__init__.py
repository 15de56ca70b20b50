"""The suite of large programs: `programs` has them, and the rest measures them."""
