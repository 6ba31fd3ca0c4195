"""Groups of bars as SVG: each bar is a median, with a line from the least run to the most."""

import statistics
from collections.abc import Callable, Mapping
from html import escape

WIDTH, LABELS, LONGEST, ROW = 760, 290, 390, 24


def bars(groups: Mapping[str, Mapping[str, list[float]]], shown: Callable[[float], str]) -> str:
    parts, y = [], 4
    for title, rows in groups.items():
        y += ROW
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>')
        scale = LONGEST / max(max(runs) for runs in rows.values())
        for name, runs in rows.items():
            y += ROW
            median, least, most = statistics.median(runs), LABELS + min(runs) * scale, LABELS + max(runs) * scale
            colour = "#2b6cb0" if name.startswith("MITR") else "#a0aec0"
            parts += [
                f'<text x="{LABELS - 10}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LABELS}" y="{y - 13}" width="{median * scale:.0f}" height="17" fill="{colour}"/>',
                f'<path d="M{least:.0f} {y - 4}H{most:.0f}" stroke="#1a202c"/>',
                f'<text x="{most + 8:.0f}" y="{y}">{shown(median)}</text>',
            ]
        y += ROW // 2
    look = f'viewBox="0 0 {WIDTH} {y + 8}" font-family="sans-serif" font-size="13"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {look}>'
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
