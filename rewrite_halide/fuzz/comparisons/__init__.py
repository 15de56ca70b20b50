"""A case's results from each part of the compiler, held to the interpreter's."""
