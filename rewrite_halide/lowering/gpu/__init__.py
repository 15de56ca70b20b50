"""The blocks, threads and barriers of GPU loops."""
