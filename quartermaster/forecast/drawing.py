"""SVG elements for self-contained charts: axes, lines, legends and text."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape

LEFT, RIGHT, TOP, BOTTOM = 80, 960, 84, 400
_WIDTH = 1000


@dataclass(frozen=True)
class ValueAxis:
    """A vertical axis with ticks at round numbers."""

    levels: tuple[float, ...]

    @classmethod
    def spanning(cls, least: float, most: float) -> "ValueAxis":
        most = most if most > least else least + 1
        step = round_step((most - least) / 8)
        steps = range(math.floor(least / step), math.ceil(most / step) + 1)
        return cls(tuple(nth * step for nth in steps))

    def y_of(self, value: float) -> float:
        share = (value - self.levels[0]) / (self.levels[-1] - self.levels[0])
        return round(BOTTOM - share * (BOTTOM - TOP), 1)

    def shapes(self, label: str) -> Iterator[str]:
        yield text(8, TOP - 16, label)
        for level in self.levels:
            yield f'<path d="M{LEFT} {self.y_of(level)}H{RIGHT}" stroke="#e4e4e4"/>'
            yield text(LEFT - 8, self.y_of(level) + 4, f"{level:g}", 'text-anchor="end"')


def round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def tick(x: float, label: str) -> Iterator[str]:
    yield f'<path d="M{x:.1f} {BOTTOM}v5" stroke="#666666"/>'
    yield text(x, BOTTOM + 20, label, 'text-anchor="middle"')


def line(points: Iterable[tuple[float, float]], colour: str) -> str:
    path = " ".join(f"{x:g},{y}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.6"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:g}" cy="{y}" r="2.5" fill="{colour}"/>'


def legend_entry(x: float, y: float, label: str, colour: str) -> Iterator[str]:
    yield f'<path d="M{x:g} {y:g}h20" stroke="{colour}" stroke-width="3"/>'
    yield text(x + 26, y + 4, label)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{_escaped(words)}</text>'


def document(title: str, shapes: Iterable[str], height: int = 440) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img" '
            'font-family="sans-serif" font-size="12">',
            f"<title>{_escaped(title)}</title>",
            f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
            text(LEFT, 28, title, 'font-size="16"'),
            *shapes,
            "</svg>\n",
        ]
    )


def _escaped(words: str) -> str:
    # XML has no way to write most control characters.
    return escape("".join(letter if letter.isprintable() else "\ufffd" for letter in words))
