"""Laws: rewrites that hold a reduction."""
