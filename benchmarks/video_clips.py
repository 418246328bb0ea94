"""Synthetic clips with exact labels. Classes share colours, the light drifts, and there is noise."""

import cv2
import numpy as np

_FINE = 2  # drawn at this multiple of the size, so that edges are mixed pixels as in a camera


def _texture(rng, colour, contrast, grain=1.0):
    """A square of noise at several scales about a colour."""
    texture = np.zeros((512, 512, 3), np.float32) + np.float32(colour)
    for cells in (6, 16, 48, 128):
        side = int(cells * grain)
        noise = rng.normal(size=(side, side, 1)) + 0.3 * rng.normal(size=(side, side, 3))
        texture += (
            contrast / 2 * cv2.resize(noise.astype(np.float32), (512, 512), interpolation=cv2.INTER_CUBIC)
        )
    return texture


class _Canvas:
    """Places are in units of the frame's height, from its centre."""

    def __init__(self, size):
        self.size = size[0] * _FINE, size[1] * _FINE
        self.image = np.zeros((*self.size[::-1], 3), np.float32)
        self.labels = np.zeros(self.size[::-1], np.uint8)

    def paint(self, texture, label, outline, at=(0, 0), angle=0.0, scale=1.0):
        """A polygon in its own coordinates, with a texture that moves with it. No texture is a shadow."""
        cos, sin, unit = scale * np.cos(angle), scale * np.sin(angle), self.size[1]
        turn, shift = (
            unit * np.array([[cos, -sin], [sin, cos]]),
            unit * np.array(at) + np.array(self.size) / 2,
        )
        inside = np.zeros_like(self.labels)
        cv2.fillPoly(inside, [np.int32((np.array(outline) @ turn.T + shift) * 16)], 1, shift=4)
        x, y, width, height = cv2.boundingRect(inside)
        if not width:
            return
        box = np.s_[y : y + height, x : x + width]
        if texture is None:
            self.image[inside > 0] *= 0.55
            return
        to_box = np.c_[turn / 300, shift - (x, y)]
        moved = cv2.warpAffine(texture, to_box, (width, height), borderMode=cv2.BORDER_REFLECT)
        np.copyto(self.image[box], moved, where=inside[box][..., None] > 0)
        self.labels[box][inside[box] > 0] = label


def _box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _oval(width, height):
    angles = np.linspace(0, 2 * np.pi, 40)
    return np.c_[width * np.cos(angles), height * np.sin(angles)]


def animal(rng):
    """A brown quadruped walks across brownish ground, with its shadow, and passes behind a trunk."""
    bush, ground = _texture(rng, (85, 105, 65), 35), _texture(rng, (140, 125, 85), 25)
    fur, bark = _texture(rng, (135, 100, 70), 28, 2), _texture(rng, (75, 65, 55), 15)

    def draw(canvas, t):
        pan, size = (-0.012 * t, 0), 1 + 0.008 * t
        canvas.paint(bush, 0, _box(-9, -1, 9, 0), (pan[0] / 2, 0))
        canvas.paint(ground, 0, _box(-9, 0, 9, 1), pan)
        body = np.array([-0.3 + 0.012 * t, 0.015 * np.sin(0.6 * t)])
        canvas.paint(None, 0, _oval(0.24, 0.035), (body[0] + 0.04, 0.27 * size), scale=size)
        for hip, phase in ((-0.14, 0), (-0.1, 3), (0.1, 1.5), (0.14, 4.5)):
            swing = 0.45 * np.sin(0.3 * t + phase)
            canvas.paint(fur, 1, _box(-0.02, 0, 0.02, 0.25), body + size * np.array([hip, 0.02]), swing, size)
        canvas.paint(fur, 1, _oval(0.2, 0.09 + 0.008 * np.sin(0.6 * t)), body, 0, size)
        neck, nod = body + size * np.array([0.15, -0.02]), -0.6 + 0.4 * np.sin(0.15 * t)
        canvas.paint(fur, 1, _box(0, -0.035, 0.15, 0.035), neck, nod, size)
        canvas.paint(fur, 1, _oval(0.05, 0.07) + np.array([0.16, 0.02]), neck, nod, size)
        canvas.paint(bark, 0, _box(0.5, -1, 0.57, 0.4), (1.3 * pan[0], 0))

    return draw


def thin(rng):
    """Poles two to four pixels wide pass a wall, and a thin rod swings in front of them."""
    wall, steel = _texture(rng, (135, 130, 125), 35), _texture(rng, (80, 85, 95), 15)
    wood = _texture(rng, (175, 140, 100), 15)

    def draw(canvas, t):
        canvas.paint(wall, 0, _box(-9, -1, 9, 1), (-0.004 * t, 0))
        for x, half in ((-0.2, 0.006), (0.2, 0.009), (0.55, 0.012)):
            canvas.paint(steel, 1, _box(-half, -0.35, half, 0.6), (x - 0.011 * t, 0), 0.05)
        canvas.paint(wood, 2, _box(-0.009, 0, 0.009, 0.6), (0.005 * t - 0.1, -0.4), 0.5 * np.sin(0.1 * t))

    return draw


def camera(rng):
    """A shaking camera drives down a street of six classes, in which things grow, leave and are uncovered."""
    sky, road = _texture(rng, (205, 215, 230), 8), _texture(rng, (95, 95, 100), 8)
    kerb, leaves = _texture(rng, (120, 115, 115), 12), _texture(rng, (70, 85, 60), 30, 2)
    walls = [_texture(rng, rng.uniform(90, 160) + rng.normal(0, 12, 3), 30) for _ in range(4)]
    paint, worn = _texture(rng, (70, 75, 115), 30), _texture(rng, (112, 110, 112), 8)

    def draw(canvas, t):
        at = np.array([0.15 * np.sin(0.07 * t), 0.01 * np.sin(0.9 * t)])
        roll = 0.03 * np.sin(0.2 * t)
        canvas.paint(sky, 0, _box(-3, -2, 3, 0), at, roll)
        canvas.paint(kerb, 1, _box(-3, 0, 3, 2), at, roll, 1.015**t)
        canvas.paint(road, 2, [(0, 0), (2.2, 2), (-2.2, 2)], at, roll, 1.015**t)
        patch = np.array([(-0.05, 0.045), (0.02, 0.045), (0.03, 0.07), (-0.077, 0.07)])
        if t > 5:  # a stretch of road that comes into sight, coloured like the kerb
            canvas.paint(worn, 2, patch * 1.055**t, at, roll)
        for k in range(11, -1, -1):
            if (depth := 1 + 0.45 * k - 0.035 * t) > 0.3:
                side = (-1) ** k
                if k % 3 == 2:
                    crown = _oval(0.3, 0.4) + np.array([0.7 * side, -0.2])
                    canvas.paint(leaves, 3, crown, at, roll, 1 / depth)
                else:
                    front = _box(0.5 * side, -0.5 - 0.1 * (k % 4), 1.6 * side, 0.2)
                    canvas.paint(walls[k % 4], 4, front, at, roll, 1 / depth)
        canvas.paint(
            paint, 5, _box(-0.1, 0.02, 0.1, 0.17), at + np.array([0.002 * t, 0]), roll, 1.2 - 0.01 * t
        )

    return draw


def vehicle(rng):
    """A thing of light and dark parts, like those of the ground, turns and recedes with a shadow."""
    wall, road = _texture(rng, (150, 145, 135), 50), _texture(rng, (125, 125, 130), 8)
    shell, dark = _texture(rng, (165, 170, 180), 25), _texture(rng, (50, 55, 60), 18)
    slabs = _texture(rng, (165, 168, 175), 15)

    def draw(canvas, t):
        pan = (0.015 * t, 0)
        canvas.paint(wall, 0, _box(-9, -1, 9, 0), pan)
        canvas.paint(road, 0, _box(-9, 0, 9, 1), pan)
        for x in (-1.0, -0.5, 0.5):
            canvas.paint(dark, 0, _box(x, -0.3, x + 0.15, 0), pan)
        canvas.paint(slabs, 0, _box(-0.15, 0, 0.3, 0.13), pan)  # hidden at first, and coloured like the shell
        canvas.paint(slabs, 0, _box(-9, 0, -0.8, 0.13), pan)
        at, size, squash = (0.1 - 0.005 * t, 0.08 - 0.002 * t), 0.985**t, np.array([1 - 0.006 * t, 1])
        canvas.paint(None, 0, _oval(0.42, 0.07) * squash + (0.03, 0.17), at, 0, size)
        body = [(-0.36, 0.12), (-0.36, -0.02), (-0.2, -0.05), (-0.1, -0.18), (0.3, -0.18), (0.36, 0.12)]
        canvas.paint(shell, 1, body * squash, at, 0, size)
        canvas.paint(dark, 1, _box(-0.08, -0.15, 0.26, -0.05) * squash, at, 0, size)
        for x in (-0.22, 0.22):
            canvas.paint(dark, 1, (_oval(0.07, 0.07) + np.array([x, 0.12])) * squash, at, 0, size)

    return draw


SCENES = {scene.__name__: scene for scene in (animal, thin, camera, vehicle)}


def clip(scene, n_frames=40, size=(240, 160), seed=0):
    """RGB frames and their masks."""
    rng = np.random.default_rng(seed)
    draw, frames, masks = SCENES[scene](rng), [], []
    for t in range(n_frames):
        canvas = _Canvas(size)
        draw(canvas, t)
        image = cv2.resize(canvas.image, size, interpolation=cv2.INTER_AREA) * (1 + 0.12 * np.sin(0.08 * t))
        image += 2.5 * rng.standard_normal(image.shape, np.float32)
        frames.append(np.clip(image, 0, 255).astype(np.uint8))
        masks.append(canvas.labels[::_FINE, ::_FINE].copy())
    return np.array(frames), np.array(masks)
