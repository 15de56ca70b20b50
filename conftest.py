import gc
import os
import tempfile

from hypothesis import HealthCheck, settings

# Each run starts with empty disk caches, and leaves the user's alone.
_cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["REWRITE_HALIDE_CACHE"] = _cache.name
os.environ["POCL_CACHE_DIR"] = os.path.join(_cache.name, "pocl")

# A worker keeps many compiled programs, and would spend much of its time looking them over for cycles.
gc.set_threshold(100_000, 20, 100)

# Seeded and quick by default; HYPOTHESIS_PROFILE=long searches afresh, and for longer.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=40, **_common)
settings.register_profile("long", max_examples=2000, **_common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
