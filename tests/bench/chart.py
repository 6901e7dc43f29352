"""The comparison as one SVG: a panel for each measure, a bar for each tool."""

from html import escape

WIDTH, MARGIN, LABELS, LONGEST, BAR, PANEL = 720, 16, 250, 360, 20, 84
COLOURS = ("#1d7afc", "#8590a2")
PANELS = (
    ("Requests to the site", lambda run: sum(run["routes"].values()), "{:,}"),
    ("CPU time", lambda run: run["cpu"], "{:,.1f} s"),
    ("Peak memory", lambda run: run["peak_mb"], "{:,.0f} MB"),
)


def _text(x, y, words, weight="normal"):
    return f'<text x="{x:.0f}" y="{y}" font-weight="{weight}">{escape(words)}</text>'


def draw(comparison):
    runs = [run for run in comparison["runs"] if not run["name"].endswith("no change")]
    title = f"First export of {comparison['pages']:,} pages from simulated Data Center; shorter is better"
    height = 44 + PANEL * len(PANELS)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img"'
        ' font-family="system-ui, sans-serif" font-size="13" fill="#172b4d">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        _text(MARGIN, 24, title),
    ]
    for panel, (heading, value, pattern) in enumerate(PANELS):
        top, largest = 54 + panel * PANEL, max(map(value, runs))
        lines.append(_text(MARGIN, top, heading, "bold"))
        for row, (run, colour) in enumerate(zip(runs, COLOURS, strict=True)):
            y, length = top + 8 + row * (BAR + 4), LONGEST * value(run) / largest
            lines += [
                _text(MARGIN, y + 15, run["name"]),
                f'<rect x="{MARGIN + LABELS}" y="{y}" width="{length:.1f}" height="{BAR}" fill="{colour}"/>',
                _text(MARGIN + LABELS + length + 6, y + 15, pattern.format(value(run))),
            ]
    return "\n".join([*lines, "</svg>", ""])
