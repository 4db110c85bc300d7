"""An explanation as a picture or as a film. Pillow draws them, since Matplotlib would slow a training run."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfrl.inference.explanation import Explanation

_COLOURS = {"policy": (255, 70, 60), "value": (70, 190, 255), "bonus": (110, 255, 90)}
_PAPER, _INK, _RULE = (24, 24, 28), (235, 235, 235), (85, 85, 92)
_GAP, _LINE, _MARGIN, _CURVE_HEIGHT = 4, 20, 72, 64  # pixels
_BACKDROP = 0.55  # of a frame's brightness, under a map


def draw_picture(explanation: Explanation, columns: int, side: int = 144) -> np.ndarray:
    """A column for each of some evenly spread moments, a row for the frames and for each map, and then the curves."""
    count = len(explanation.steps)
    shown = [(2 * place + 1) * count // (2 * min(columns, count)) for place in range(min(columns, count))]
    tiles = [_tiles(explanation, moment, side) for moment in shown]
    width, height = (size + _GAP for size in tiles[0]["frame"].size)
    sheet = _Sheet(explanation, len(shown) * width, len(tiles[0]) * height)
    for column, (moment, pictures) in enumerate(zip(shown, tiles, strict=True)):
        sheet.write(_MARGIN + column * width, _LINE // 2, f"step {explanation.steps[moment]}")
        for row, (name, picture) in enumerate(pictures.items()):
            sheet.image.paste(picture, (_MARGIN + column * width, _LINE + row * height))
            if column == 0:
                sheet.write(_GAP, _LINE + row * height + height // 2, name)
    return sheet.finished([explanation.steps[moment] for moment in shown])


def draw_film(explanation: Explanation, side: int = 216) -> list[np.ndarray]:
    """For each moment, the frame beside its maps, above the curves."""
    film = []
    for moment, step in enumerate(explanation.steps):
        pictures = _tiles(explanation, moment, side)
        width, height = (size + _GAP for size in pictures["frame"].size)
        sheet = _Sheet(explanation, len(pictures) * width, height)
        sheet.write(_GAP, _LINE + height // 2, f"step {step}")
        for column, (name, picture) in enumerate(pictures.items()):
            sheet.write(_MARGIN + column * width, _LINE // 2, name)
            sheet.image.paste(picture, (_MARGIN + column * width, _LINE))
        film.append(sheet.finished([step]))
    return film


def _tiles(explanation: Explanation, moment: int, side: int) -> dict[str, Image.Image]:
    """Each map is scaled to its own peak, and drawn by its square root, which is the size of the change."""
    frame = Image.fromarray(explanation.frames[moment])
    size = tuple(max(1, round(length * side / max(frame.size))) for length in frame.size)
    tiles = {"frame": frame.resize((size[0], size[1]), Image.Resampling.NEAREST)}
    if explanation.kept is not None:
        tiles["kept"] = Image.fromarray(explanation.kept[moment]).resize(tiles["frame"].size, Image.Resampling.NEAREST)
    backdrop = tiles["frame"].convert("L").point(lambda level: int(_BACKDROP * level)).convert("RGB")
    for name, maps in explanation.maps.items():
        strength = np.sqrt(maps[moment] / (maps[moment].max() or 1))
        opacity = Image.fromarray((215 * strength).astype(np.uint8)).resize(backdrop.size, Image.Resampling.BILINEAR)
        tiles[name] = Image.composite(Image.new("RGB", backdrop.size, _COLOURS[name]), backdrop, opacity)
    return tiles


class _Sheet:
    """Room for tiles of this size in all, with the curves and the shares below them."""

    def __init__(self, explanation: Explanation, width: int, height: int) -> None:
        self._explanation, self._top, self._width = explanation, _LINE + height, width - _GAP
        below = len(explanation.curves) * (_CURVE_HEIGHT + _GAP) + _LINE * (1 + 2 * (explanation.bodies is not None))
        self.image = Image.new("RGB", (_MARGIN + width, self._top + below), _PAPER)
        self._pen, self._font = ImageDraw.Draw(self.image), ImageFont.load_default(13)

    def write(self, x: float, y: float, text: str, anchor: str = "lm") -> None:
        self._pen.text((x, y), text, _COLOURS.get(text, _INK), self._font, anchor)

    def finished(self, marked: Sequence[int]) -> np.ndarray:
        top, last = self._top, max(1, len(self._explanation.curves["value"]) - 1)
        for name, curve in self._explanation.curves.items():
            xs, bottom = _MARGIN + self._width * np.arange(len(curve)) / last, top + _CURVE_HEIGHT
            ys = bottom - _GAP - (_CURVE_HEIGHT - 2 * _GAP) * (curve - curve.min()) / (np.ptp(curve) or 1)
            self._pen.rectangle((_MARGIN, top, _MARGIN + self._width, bottom), outline=_RULE)
            for step in marked:
                self._pen.line((xs[step], top, xs[step], bottom), _RULE if len(marked) > 1 else _INK)
            self._pen.line(list(zip(xs, ys, strict=True)), _COLOURS[name], 2)
            self.write(_GAP, (top + bottom) / 2, name)
            self.write(_MARGIN - _GAP, top + 2, f"{curve.max():.3g}", "rt")
            self.write(_MARGIN - _GAP, bottom - 2, f"{curve.min():.3g}", "rs")
            top = bottom + _GAP
        self.write(_MARGIN, top + _LINE // 3, "step 0")
        self.write(_MARGIN + self._width, top + _LINE // 3, str(last), "rm")
        for place, line in enumerate(describe_shares(self._explanation), 1):
            self.write(_MARGIN, top + _LINE // 3 + place * _LINE, line)
        return np.asarray(self.image)


def describe_shares(explanation: Explanation) -> list[str]:
    lines = []
    for region, shares in explanation.shares.items():
        percent = {name: "none at all" if share is None else f"{share:.0%}" for name, share in shares.items()}
        attention = ", ".join(f"{name} {percent[name]}" for name in explanation.maps)
        lines.append(f"attention {region.replace('_', ' the ')} ({percent['picture']} of the picture): {attention}")
    return lines
