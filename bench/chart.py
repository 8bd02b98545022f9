"""The matrix's results as an SVG chart: how many times better Headrace is than each peer."""

import math
import statistics
from collections.abc import Iterator, Sequence
from html import escape

from matrix import Cell, ratios
from results import Results

PEERS = "iggy", "kafka"
ROW, LABELS, PANEL, GAP, MARGIN = 19, 470, 250, 30, 16
WIDTH = LABELS + 2 * (PANEL + GAP) + MARGIN
TICKS = 0.5, 1, 2, 4, 8, 16, 32
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600; font-size: 13px } .tick { fill: #656d76; font-size: 11px }
.page { fill: #fff } .grid { stroke: #d8dee4 } .level, .range { stroke: #1f2328 }
.ahead { fill: #4c9be8 } .behind { fill: #e8833a }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .tick { fill: #9198a1 } .page { fill: #0d1117 }
  .grid { stroke: #30363d } .level, .range { stroke: #e6edf3 }
}"""


def _text(x: float, y: float, text: str, anchor: str = "start", kind: str = "") -> str:
    attributes = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"' + f' class="{kind}"' * bool(kind)
    return f"<text {attributes}>{escape(text)}</text>"


def _line(x1: float, y1: float, x2: float, y2: float, kind: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.0f}" x2="{x2:.1f}" y2="{y2:.0f}" class="{kind}"/>'


def _x(panel: int, ratio: float) -> float:
    """A logarithmic scale, at whose ends a ratio stops."""
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return LABELS + panel * (PANEL + GAP) + PANEL * min(max(share, 0), 1)


def _bar(panel: int, y: float, values: Sequence[float]) -> Iterator[str]:
    middle = statistics.median(values)
    left, right = sorted((_x(panel, 1), _x(panel, middle)))
    box = f'x="{left:.1f}" y="{y - 6:.0f}" width="{max(right - left, 1):.1f}" height="12"'
    yield f'<rect {box} class="{"ahead" if middle >= 1 else "behind"}"/>'
    yield _line(_x(panel, min(values)), y, _x(panel, max(values)), y, "range")
    yield _text(_x(panel, max(*values, 1)) + 4, y + 4, f"{middle:.{1 if middle >= 1 else 2}f}")


def _advantages(cell: Cell) -> tuple[list[float], list[float]]:
    speed = ratios(cell, "mb_per_second") or [1 / each for each in ratios(cell, "p99_us")]
    return speed, [1 / each for each in ratios(cell, "cpu_seconds_per_gb")]


def _section(top: int, peer: str, cells: dict[str, Cell]) -> Iterator[str]:
    yield _text(MARGIN, top, f"Times better than {peer}", kind="title")
    bottom = top + (len(cells) + 1) * ROW + 10
    for panel, title in enumerate(("Throughput, or for a tail p99", "Bytes for a second of CPU")):
        yield _text(_x(panel, 1), top, title, kind="title")
        for tick in TICKS:
            x = _x(panel, tick)
            yield _text(x, top + ROW - 2, f"{tick:g}x", "middle", "tick")
            yield _line(x, top + ROW + 3, x, bottom, "level" if tick == 1 else "grid")
    for row, (name, cell) in enumerate(cells.items()):
        y = top + (row + 2) * ROW - 2
        yield _text(MARGIN, y + 4, name)
        for panel, values in enumerate(_advantages(cell)):
            yield from _bar(panel, y, values) if values else ()


def draw(results: Results) -> str:
    """A bar is the median of the rounds' ratios, and a line their range."""
    shapes: list[str] = []
    top = 2 * MARGIN
    for suite in PEERS:
        cells = {k: cell for k, cell in results.suites.get(suite, {}).items() if len(cell) == 2}
        if cells:
            shapes += _section(top, results.peers[suite], cells)
            top += (len(cells) + 4) * ROW
    if not shapes:
        shapes.append(_text(MARGIN, MARGIN + 4, "No peer was measured."))
    size = f'width="{WIDTH}" height="{top}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {top}">',
            f"<title>Headrace beside its peers</title><style>{STYLE}</style>",
            f'<rect {size} class="page"/>',
            *shapes,
            "</svg>\n",
        ]
    )
