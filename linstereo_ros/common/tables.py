"""Markdown tables that line up in a terminal too."""

import math
from collections.abc import Mapping, Sequence


def _cell(value: object) -> str:
    if isinstance(value, float):
        digits = 3 if abs(value) < 0.1 else 2 if abs(value) < 30 else 1 if abs(value) < 1000 else 0
        return "-" if math.isnan(value) else f"{value:.{digits}f}"
    return str(value).replace("|", r"\|")


def table(rows: Sequence[Mapping[str, object]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, *([_cell(row.get(name, "-")) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)
