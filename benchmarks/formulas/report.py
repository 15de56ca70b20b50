"""The tables of a group of formulas."""

from __future__ import annotations

from ..harness import REFERENCE, Figures, Results, print_columns, print_failures, ratio_column, time_column
from .catalogue import PROGRAMS
from .measuring import AS_WRITTEN, FACTORED, LIBRARY, OURS

_LIBRARIES = {"cv2": "OpenCV", "scipy.ndimage": "SciPy", "numpy": "NumPy"}


def print_report(title: str, results: Results) -> None:
    print(f"## {title}\n")
    ours = [row.get(OURS, Figures()) for row in results.values()]
    libraries = zip(results, time_column(results, LIBRARY), strict=True)
    print_columns(
        {
            "Run time, ms": list(results),
            "Ours": time_column(results, OURS),
            "Ours without the algebra": time_column(results, AS_WRITTEN),
            "Halide as written": time_column(results, REFERENCE),
            "Halide factored": time_column(results, FACTORED),
            "Library": [time and f"{time} ({_LIBRARIES[PROGRAMS[name].LIBRARY]})" for name, time in libraries],
            "Operations a pixel": [" to ".join(f"{count:,.0f}" for count in each.operations) for each in ours],
            "Our cold first call, s": [f"{each.first_call:.1f}" if each.first_call else "" for each in ours],
        }
    )
    print_columns(
        {
            "Our speed, against": [*results, "Geometric mean", "Worst"],
            "Halide as written": ratio_column(results, OURS, [REFERENCE], "run"),
            "Halide factored": ratio_column(results, OURS, [FACTORED], "run"),
            "The library": ratio_column(results, OURS, [LIBRARY], "run"),
            "Ours without the algebra": ratio_column(results, OURS, [AS_WRITTEN], "run"),
        }
    )
    laws = [f"- {name}: {', '.join(each.laws)}" for name, each in zip(results, ours, strict=True) if each.laws]
    if laws:
        print("Laws used:", "", *laws, "", sep="\n")
    print_failures(results)
