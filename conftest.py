import os
import tempfile

from hypothesis import HealthCheck, settings

# Each run starts with empty disk caches, and leaves the user's alone.
_cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["REWRITE_HALIDE_CACHE"] = _cache.name
os.environ["POCL_CACHE_DIR"] = os.path.join(_cache.name, "pocl")

# Seeded and quick by default; HYPOTHESIS_PROFILE=long searches afresh, and for longer.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=60, **_common)
settings.register_profile("long", max_examples=2000, **_common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
