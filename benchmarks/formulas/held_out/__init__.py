"""These show what to expect of other work only while no change to the compiler is chosen by their figures."""
