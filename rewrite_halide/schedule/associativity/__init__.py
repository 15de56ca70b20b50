"""Which updates are associative, and by which operator."""
