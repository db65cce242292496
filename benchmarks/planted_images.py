"""Ways to make a copy of an image. The search was designed on the first half of them alone."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def exposed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    gamma = random.uniform(0.6, 1.6)
    darker = ImageEnhance.Brightness(image).enhance(random.uniform(0.5, 1.1))
    return darker.point(lambda value: round(255 * (value / 255) ** gamma))


def flipped(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return [ImageOps.mirror, ImageOps.flip][random.integers(2)](image)


def turned(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image.rotate(random.uniform(-15, 15), Image.Resampling.BILINEAR)


def cropped(image: Image.Image, random: np.random.Generator) -> Image.Image:
    share = random.uniform(0.8, 0.95)
    corner = random.uniform(0, 1 - share, 2) * image.size
    return image.crop((*corner, *(corner + share * np.array(image.size))))


def turned_and_exposed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return exposed(turned(image, random), random)


def cropped_and_flipped(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return flipped(cropped(image, random), random)


def blurred_and_shrunk(image: Image.Image, random: np.random.Generator) -> Image.Image:
    blurred = image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.5)))
    return blurred.resize((image.width // 2, image.height // 2))


def on_its_side(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image.rotate(random.choice([90, 180, 270]), expand=True)


DEVELOPMENT: list[Change] = [exposed, flipped, turned, cropped]
HELD_OUT: list[Change] = [turned_and_exposed, cropped_and_flipped, blurred_and_shrunk, on_its_side]
