"""From a Func to its compiled code, and to runs of it."""
