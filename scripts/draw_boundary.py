"""Draw the tutorial's picture: python scripts/draw_boundary.py > docs/boundary.svg"""

import csv
from collections.abc import Iterator
from pathlib import Path

import stream_logreg

POINTS = Path(__file__).parents[1] / "docs" / "points100.csv"
LEFT, RIGHT, BOTTOM, TOP = -4, 4, -4, 16
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777"


def place(x1: float, x2: float) -> tuple[float, float]:
    return round(50 + 560 * (x1 - LEFT) / (RIGHT - LEFT), 1), round(40 + 340 * (TOP - x2) / (TOP - BOTTOM), 1)


def text(x: float, y: float, words: object, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def line(start: tuple[float, float], end: tuple[float, float], colour: str, dashes: int = 0) -> str:
    return f'<path d="M{start[0]} {start[1]}L{end[0]} {end[1]}" stroke="{colour}" stroke-dasharray="{dashes}"/>'


def marker(x: float, y: float, positive: bool) -> str:
    if positive:
        return f'<circle cx="{x}" cy="{y}" r="4" fill="{ORANGE}"/>'
    return f'<rect x="{x - 3.5:.1f}" y="{y - 3.5:.1f}" width="7" height="7" fill="{BLUE}"/>'


def boundary(passes: int) -> Iterator[tuple[float, float]]:
    """The ends of the line on which the log-odds are 0."""
    model = stream_logreg.learn(POINTS, alpha=0.05, init=1, passes=passes)
    for x1 in (LEFT, RIGHT):
        yield place(x1, -(model.intercept + model.weights["x1"] * x1) / model.weights["x2"])


def shapes() -> Iterator[str]:
    yield '<rect width="630" height="425" fill="white"/>'
    for x1 in range(LEFT, RIGHT + 1, 2):
        yield line(place(x1, BOTTOM), place(x1, TOP), "#e4e4e4") + text(place(x1, 0)[0], 397, x1)
    for x2 in range(BOTTOM, TOP + 1, 4):
        yield line(place(LEFT, x2), place(RIGHT, x2), "#e4e4e4") + text(43, place(0, x2)[1] + 4, x2, "end")
    yield text(330, 416, "x1") + text(14, 214, "x2")
    for row in csv.DictReader(POINTS.read_text().splitlines()):
        yield marker(*place(float(row["x1"]), float(row["x2"])), row["label"] == "1")
    for x, positive in ((60, False), (150, True)):
        yield marker(x, 20, positive) + text(x + 10, 24, f"label {int(positive)}", "start")
    for x, passes, name, style in ((250, 1, "after 1 pass", (GREY, 5)), (400, 500, "after 500 passes", ("black", 0))):
        yield line(*boundary(passes), *style) + line((x, 20), (x + 25, 20), *style) + text(x + 32, 24, name, "start")


if __name__ == "__main__":
    print('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 630 425" font-family="sans-serif" font-size="13">')
    print(*shapes(), "</svg>", sep="\n")
