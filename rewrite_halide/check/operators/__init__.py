"""`operator` lines, whose OpenCL text is a claim about a device."""
