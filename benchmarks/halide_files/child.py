"""The process that runs one file: `child KIND SCRIPT OUTCOMES NAME...`. It writes a line of JSON for each outcome."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from .apps import run_app
from .scripts import run_script

if __name__ == "__main__":
    kind, script, outcomes, *names = sys.argv[1:]
    sys.argv, sys.dont_write_bytecode = [script], True  # the checkout stays as it is
    with open(outcomes, "w", encoding="utf-8") as file:
        run = run_app if kind == "generators" else run_script
        run(Path(script), names, lambda outcome: print(json.dumps(outcome), file=file, flush=True))
