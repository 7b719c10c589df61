"""The medians as an SVG picture: one panel of bars for each measure."""

from collections.abc import Mapping
from html import escape

_LINE, _LABELS, _BARS, _WIDTH = 20, 230, 420, 720


def draw(panels: Mapping[str, Mapping[str, float]], highlighted: str) -> str:
    shapes, y = [], 8
    for title, figures in panels.items():
        y += _LINE
        shapes.append(f'<text x="16" y="{y}" font-weight="600">{escape(title)}</text>')
        for name, figure in figures.items():
            y += _LINE
            width = _BARS * figure / max(figures.values())
            fill = "#4f46e5" if name == highlighted else "#b4bac6"
            shapes += [
                f'<text x="{_LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{_LABELS}" y="{y - 11}" width="{width:.0f}" height="14" fill="{fill}"/>',
                f'<text x="{_LABELS + width + 6:.0f}" y="{y}">{figure:.0f}</text>',
            ]
        y += _LINE // 2
    size = f'width="{_WIDTH}" height="{y + 8}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 13px sans-serif">',
            f'<rect {size} rx="8" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
