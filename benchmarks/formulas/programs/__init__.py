"""The programs that the laws and the prices were chosen on."""
