"""Synthetic data: drawn shapes, and captions that vary as different people's would."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from seqcritic.io.writing import write_text

SIDE = 96
COLOURS = {
    "red": (215, 45, 40),
    "green": (40, 160, 70),
    "blue": (45, 90, 215),
    "yellow": (235, 200, 30),
    "purple": (145, 60, 180),
    "black": (30, 30, 30),
}
KINDS = {
    "circle": ["circle", "circle", "disc", "ball"],
    "square": ["square", "square", "box", "block"],
    "triangle": ["triangle", "triangle", "wedge"],
    "cross": ["cross", "cross", "plus"],
}
SIZES = {True: ["large", "large", "big"], False: ["small", "small", "little", "tiny"]}
PLACES = [
    "in the top left", "at the top", "in the top right",
    "on the left", "in the middle", "on the right",
    "in the bottom left", "at the bottom", "in the bottom right",
]  # fmt: skip


@dataclass(frozen=True)
class Shape:
    kind: str
    colour: str
    large: bool
    cell: int  # In a 3 × 3 grid, row by row.


def write_shapes(folder: Path, pictures: int, seed: int = 0) -> Path:
    """Draw pictures with five captions each into `folder`, and return the caption file."""
    random, rows = Random(seed), []
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number in range(pictures):
        shapes = [
            Shape(
                random.choice(list(KINDS)),
                random.choice(list(COLOURS)),
                random.random() < 0.5,
                cell,
            )
            for cell in random.sample(range(9), random.choice([2, 2, 3]))
        ]
        name = f"images/{number:04}.png"
        _draw(shapes, random).save(folder / name)
        captions = [_describe(shapes, random) for _ in range(5)]
        rows.append(json.dumps({"file_name": name, "captions": captions}) + "\n")
    write_text(folder / "synthetic-shapes.jsonl", "".join(rows))
    return folder / "synthetic-shapes.jsonl"


def _draw(shapes: list[Shape], random: Random) -> Image.Image:
    picture = Image.new("RGB", (SIDE, SIDE), (random.randint(235, 255),) * 3)
    pen = ImageDraw.Draw(picture)
    for shape in shapes:
        x, y = (SIDE * (i + 0.5) / 3 + random.uniform(-3, 3) for i in divmod(shape.cell, 3)[::-1])
        radius = random.uniform(11, 13) if shape.large else random.uniform(6, 8)
        fill = tuple(channel + random.randint(-20, 20) for channel in COLOURS[shape.colour])
        box = x - radius, y - radius, x + radius, y + radius
        if shape.kind == "circle":
            pen.ellipse(box, fill)
        elif shape.kind == "square":
            pen.rectangle(box, fill)
        elif shape.kind == "triangle":
            pen.polygon([(x, box[1]), (box[0], box[3]), (box[2], box[3])], fill)
        else:
            pen.rectangle((box[0], y - radius / 3, box[2], y + radius / 3), fill)
            pen.rectangle((x - radius / 3, box[1], x + radius / 3, box[3]), fill)
    return picture


def _describe(shapes: list[Shape], random: Random) -> str:
    """Each caption leaves out some details, so the likeliest caption is a vague one."""

    def noun(shape: Shape) -> str:
        word = random.choice(SIZES[shape.large])
        size = [word] if random.random() < 0.4 else []
        colour = [shape.colour] if random.random() < 0.8 else []
        return " ".join(["a", *size, *colour, random.choice(KINDS[shape.kind])])

    def placed(shape: Shape) -> str:
        return f"{noun(shape)} {PLACES[shape.cell]}" if random.random() < 0.6 else noun(shape)

    # Large shapes catch the eye first.
    first, second, *_ = sorted(shapes, key=lambda shape: random.random() - 0.6 * shape.large)
    opening = random.choice(["", "", "", "there is ", "a picture of ", "a drawing with "])
    style = random.random()
    if style < 0.2:
        text = f"{noun(first)} {PLACES[first.cell]}"
    elif style < 0.5:
        text = f"{noun(first)} {_relation(first.cell, second.cell)} {noun(second)}"
    else:
        text = f"{placed(first)} and {placed(second)}"
    return f"{opening}{text}.".capitalize()


def _relation(cell: int, other: int) -> str:
    if cell // 3 != other // 3:
        return "above" if cell < other else "below"
    return "to the left of" if cell < other else "to the right of"
