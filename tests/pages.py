"""Digits drawn onto pages, as a scanner or a phone would deliver them."""

import numpy as np
from PIL import Image, ImageDraw

# Each digit as pen strokes through points in the unit square.
STROKES = {
    1: [[(0.5, 0), (0.5, 1)]],
    4: [[(0.45, 0), (0.1, 0.62), (0.85, 0.62)], [(0.65, 0.2), (0.65, 1)]],
    6: [[(0.7, 0), (0.35, 0.25), (0.2, 0.7), (0.4, 1), (0.7, 0.9), (0.75, 0.6), (0.25, 0.62)]],
    7: [[(0.1, 0), (0.85, 0), (0.4, 1)]],
}


def written(digit, page=(300, 400), size=150, pen=16, corner=(70, 110), wobble=None):
    """How much ink covers each pixel, from 0 to 1. `wobble` is a generator that varies the hand."""
    sheet = Image.new("L", page[::-1])
    for stroke in STROKES[digit]:
        points = np.array(stroke) + (wobble.normal(0, 0.03, (len(stroke), 2)) if wobble else 0)
        line = (points * size + corner[::-1]).ravel().tolist()
        ImageDraw.Draw(sheet).line(line, fill=255, width=pen, joint="curve")
    return np.asarray(sheet) / np.float32(255)


def pasted(image, rng):
    """A data set's digit, enlarged 3 to 8 times, somewhere on a page of its own size."""
    side = round(len(image) * rng.uniform(3, 8))
    enlarged = Image.fromarray(image).resize((side, side), Image.Resampling.BICUBIC)
    return np.pad(np.asarray(enlarged) / np.float32(255), rng.integers(10, 120, (2, 2)))


def printed(cover, paper=235, ink=30, light=1.0, noise=0.0, rng=None):
    """Bytes: ink on paper, both grey levels or RGB colours, under some light, with sensor noise."""
    paper, ink = np.float32(paper), np.float32(ink)
    pixels = (paper + cover[..., None] * (ink - paper)) * np.asarray(light, np.float32)[..., None]
    if noise:
        pixels += noise * (rng or np.random.default_rng(0)).standard_normal(
            pixels.shape, np.float32
        )
    return np.rint(pixels).clip(0, 255).astype(np.uint8).squeeze()


def lighting(kind, shape):
    y, x = np.meshgrid(*(np.linspace(0, 1, n, dtype=np.float32) for n in shape), indexing="ij")
    return {
        "ramp": lambda: 1 - 0.45 * x - 0.2 * y,
        "vignette": lambda: 1 - 0.9 * ((x - 0.5) ** 2 + (y - 0.5) ** 2),
        "sharp shadow": lambda: np.where(x + 0.3 * y > 0.6, 0.55, 1),
        "hand's shadow": lambda: 1 - 0.4 * np.exp(-((x - 0.8) ** 2 + (y - 0.7) ** 2) / 0.04),
        "scanner's rim": lambda: np.where((x < 0.02) | (y > 0.97), 0.1, 1),
    }[kind]()


def speckled(cover, *places, radius=3):
    y, x = np.indices(cover.shape)
    dots = [(y - row) ** 2 + (x - column) ** 2 <= radius**2 for row, column in places]
    return np.maximum(cover, np.any(dots, axis=0))


def photographed(image, rng):
    """A data set's digit on a grey, noisy, unevenly lit page, with a speck in one corner."""
    cover = speckled(pasted(image, rng), (4, 5), radius=2)
    light = lighting(rng.choice(["ramp", "vignette"]), cover.shape)
    return printed(cover, rng.uniform(170, 240), rng.uniform(10, 70), light, noise=5, rng=rng)


def handwriting_folder(folder, names=("4", "6"), digits=(4, 6), count=3):
    rng = np.random.default_rng(0)
    for name, digit in zip(names, digits, strict=True):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            page = printed(written(digit, (120, 140), 70, 7, (25, 35), wobble=rng))
            Image.fromarray(page).save(folder / name / f"{number}.bmp")
    return folder
