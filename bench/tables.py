"""The matrix's results as Markdown tables."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from matrix import Cell, ratios
from results import Results

UNITS = {"ms": "ms", "mb": "MB", "kb": "KB", "million_per_second": "million a second"}
REMARKS = {"kafka": ["Here a run moves a fixed number of records, however long that takes."]}


def number(value: float) -> str:
    """Three digits, or all that are before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"


def median(values: Sequence[float] | None) -> str:
    return number(statistics.median(values)) if values else ""


def with_range(values: Sequence[float] | None) -> str:
    return f"{median(values)} ({number(min(values))} to {number(max(values))})" if values else ""


def markdown(rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def _sides(cell: Cell, key: str) -> tuple[list[float], list[float] | None]:
    first, *others = cell.values()
    return first.get(key, []), others[0].get(key) if others else None


def _pair(cell: Cell, key: str) -> str:
    return " / ".join(filter(None, map(median, _sides(cell, key))))


def _throughput(name: str, cell: Cell) -> list[str]:
    ours, theirs = _sides(cell, "mb_per_second")
    rates = with_range(ours), median(theirs) or "fails", with_range(ratios(cell, "mb_per_second"))
    cpu = _pair(cell, "cpu_seconds_per_gb"), median(ratios(cell, "cpu_seconds_per_gb"))
    return [name, *rates, *cpu, _pair(cell, "peak_mb")]


def _latency(name: str, cell: Cell) -> list[str]:
    pairs = (_pair(cell, f"{key}_us") for key in ("p50", "p99", "p99.9"))
    return [name, *pairs, with_range(ratios(cell, "p99_us"))]


def _other(name: str, cell: Cell) -> list[str]:
    (key,) = next(iter(cell.values()))
    return [name, " / ".join(f"{with_range(side[key])} {UNITS[key]}" for side in cell.values())]


def tables_of(cells: Mapping[str, Cell]) -> Iterator[str]:
    throughput = [["Cell", "MB/s", "The other's", "Ratio", "CPU seconds a GB", "Ratio", "Peak MB"]]
    latency = [["Cell", "p50, µs", "p99", "p99.9", "Ratio of p99"]]
    other = [["Cell", "Figure"]]
    for name, cell in cells.items():
        keys = next(iter(cell.values()))
        if "mb_per_second" in keys:
            throughput.append(_throughput(name, cell))
        elif "p99_us" in keys:
            latency.append(_latency(name, cell))
        else:
            other.append(_other(name, cell))
    return (markdown(rows) for rows in (throughput, latency, other) if len(rows) > 1)


def report(results: Results, targets: Sequence[Sequence[str]]) -> str:
    parts = [f"Measured on {results.machine}, in {results.method}. A pair is ours / the other's."]
    for suite, cells in results.suites.items():
        parts += [f"### Beside {results.peers[suite]}", *REMARKS.get(suite, ()), *tables_of(cells)]
    if targets:
        parts += ["### Targets", markdown([["Target", "Of cells", "Measured", "Met"], *targets])]
    return "\n\n".join(parts) + "\n"
