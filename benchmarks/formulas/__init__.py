"""Programs written the plain way, which the algebra should make as fast as if they were factored by hand."""
