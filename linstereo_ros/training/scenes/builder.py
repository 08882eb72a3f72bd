"""The things that a scene is built from."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from linstereo_ros.training.scenes.solids import Camera, Material, Solid, turn
from linstereo_ros.training.scenes.textures import CUTOUTS, cutout, log_uniform

TEXTURES = 14  # a scene's share of the texture bank
FLAT = turn(pitch=np.pi / 2)


class SceneBuilder:
    """Collects solids. Positions are in a level frame at the camera, with the ground at y = eye."""

    def __init__(self, rng: Generator, camera: Camera, eye: float, pitch: float) -> None:
        self.rng, self.camera, self.eye = rng, camera, eye
        self.view = turn(roll=rng.normal(0, 0.06)) @ turn(pitch=pitch)
        self.plain_share = rng.uniform(0.1, 0.7)
        self.palette = rng.uniform(0.15, 0.9, (6, 1)) * np.exp(rng.normal(0, 0.2, (6, 3)))
        self.solids: list[Solid] = []

    def material(self, distance: float, gloss: float = 0.15, plain: float = 0.0) -> Material:
        rng = self.rng
        colour = rng.uniform(0.06, 0.95) * np.exp(rng.normal(0, rng.choice([0.06, 0.2, 0.6]), 3))
        if rng.random() < 0.4:
            colour = self.palette[rng.integers(len(self.palette))]
        if rng.random() < 0.06:
            colour = rng.uniform(0.95, 1, 3)
        is_plain = rng.random() < max(self.plain_share, plain)
        return Material(
            colour.clip(0.03, 1),
            int(rng.integers(TEXTURES)),
            log_uniform(rng, 0.02, 0.25) if is_plain else rng.uniform(0.3, 1.5),
            self.camera.focal / distance * log_uniform(rng, 0.2, 2),
            rng.uniform(0, 512, 2),
            rng.uniform(0.1, 1) if rng.random() < gloss else 0.0,
        )

    def add(
        self,
        shape: str,
        centre: ArrayLike,
        half_size: ArrayLike,
        rotation: np.ndarray,
        material: Material | None = None,
    ) -> None:
        """`shape` is a solid's, or the name of a cut-out for a card."""
        position = self.view @ np.asarray(centre, float)
        material = material or self.material(max(float(np.linalg.norm(position)), 0.5))
        mask = cutout(shape, int(self.rng.integers(200))) if shape in CUTOUTS else None
        shape = shape if mask is None else "card"
        size = np.asarray(half_size, float)
        self.solids.append(Solid(shape, position, size, self.view @ rotation, material, mask))

    def in_view(self, depth: float) -> np.ndarray:
        camera = self.camera
        x, y = self.rng.uniform(-0.1, 1.1, 2) * (camera.width, camera.height)
        ray = ((x - camera.cx) / camera.focal, (y - camera.cy) / camera.focal, 1)
        return self.view.T @ ray * depth

    def on_ground(self, near: float, far: float) -> np.ndarray:
        point = self.in_view(log_uniform(self.rng, near, far))
        return np.array([point[0], self.eye, point[2]])

    def ground(self, distance: float) -> None:
        material = self.material(distance, gloss=0.25)
        self.add("card", (0, self.eye, 0), (400, 400, 1), turn(self.angle()) @ FLAT, material)

    def angle(self) -> float:
        return self.rng.uniform(-np.pi, np.pi)

    def clutter(self, centre: np.ndarray, size: float) -> None:
        """One thing of any kind: a solid, a cluster of solids, a rod or a cut-out card."""
        rng, kind = self.rng, self.rng.random()
        tumble = turn(self.angle(), self.angle(), self.angle())
        if kind < 0.3:
            facing = turn(rng.normal(0, 0.5), rng.normal(0, 0.5), self.angle())
            shape = str(rng.choice(list(CUTOUTS), p=(0.3, 0.15, 0.17, 0.08, 0.13, 0.17)))
            self.add(shape, centre, (1.5 * size, size * rng.uniform(1, 2), 1), facing)
        elif kind < 0.42:
            radius = size * log_uniform(rng, 0.025, 0.2)
            self.add("cylinder", centre, (radius, size * rng.uniform(1, 3), radius), tumble)
        else:
            shared = self.material(float(np.linalg.norm(centre))) if rng.random() < 0.6 else None
            rotation = tumble if rng.random() < 0.5 else turn(self.angle())
            for _ in range(rng.choice([1, 1, 2, 4])):
                shape = str(rng.choice(["box", "box", "ball", "cylinder"]))
                half = size * np.exp(rng.uniform(-1.6, 0, 3))
                self.add(shape, centre + rng.normal(0, 0.4 * size, 3), half, rotation, shared)

    def furniture(self, foot: np.ndarray, size: float) -> None:
        """A table, chair or rack: boards on legs, with things on the boards."""
        rng, rotation = self.rng, turn(self.angle())
        material = self.material(float(np.linalg.norm(foot)))
        width, depth, height = size * rng.uniform((0.4, 0.3, 0.8), (1.1, 0.7, 2.4))
        leg = size * log_uniform(rng, 0.02, 0.08)

        def part(offset: tuple[float, ...], half: tuple[float, ...]) -> None:
            self.add("box", foot + rotation @ offset, half, rotation, material)

        for x, z in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            part((x * width, -height / 2, z * depth), (leg, height / 2, leg))
        for level in np.linspace(height, 0, rng.integers(1, 4), endpoint=False):
            part((0, -level, 0), (width + leg, leg, depth + leg))
            for _ in range(rng.integers(0, 3)):
                small = size * rng.uniform(0.1, 0.35)
                spot = (rng.uniform(-width, width), -level - small / 2, rng.uniform(-depth, depth))
                self.clutter(foot + rotation @ spot, small)
        if rng.random() < 0.35:
            slats = int(rng.integers(1, 6))
            for x in (np.arange(slats) * 2 + 1) / slats - 1:
                half = (width / slats * 0.75, height * 0.4, leg)
                part((x * width, -1.4 * height, depth), half)

    def block(self, foot: np.ndarray, half: np.ndarray, yaw: float) -> None:
        shape = "box" if self.rng.random() < 0.8 else "cylinder"
        self.add(shape, foot - (0, half[1], 0), half, turn(yaw))

    def pole(self, foot: np.ndarray, height: float, radius: float, top: str | None) -> None:
        """A post, a sign or a tree, by what stands on top."""
        rng, lean = self.rng, turn(roll=self.rng.normal(0, 0.08))
        self.add("cylinder", foot - (0, height / 2, 0), (radius, height / 2, radius), lean)
        if top == "foliage":
            self.bush(foot - (0, height, 0), height * rng.uniform(0.3, 0.7))
        elif top:
            self.add(top, foot - (0, height, 0), (0.4, 0.4, 0.1), turn(rng.normal(0, 0.5)))

    def bush(self, centre: np.ndarray, size: float) -> None:
        material = self.material(float(np.linalg.norm(centre)) * 0.7, gloss=0)
        for _ in range(self.rng.integers(1, 4)):
            facing = turn(self.rng.normal(0, 0.5), self.rng.normal(0, 0.5), self.angle())
            spot = centre + self.rng.normal(0, 0.3 * size, 3)
            self.add("foliage", spot, (size, size, 1), facing, material)

    def railing(self, foot: np.ndarray, height: float, yaw: float) -> None:
        """Rails on posts, which stand as close as a fence's at times."""
        rng, rotation = self.rng, turn(yaw)
        distance = float(np.linalg.norm(foot))
        material = self.material(distance, plain=0.8)
        radius = log_uniform(rng, 2, 7) * distance / self.camera.focal
        posts = int(rng.integers(3, 14))
        length = posts * max(height * log_uniform(rng, 0.08, 0.6), 4 * radius)
        for z in np.linspace(-length, length, posts):
            centre = foot + rotation @ (0, -height / 2, z)
            self.add("cylinder", centre, (radius, height / 2, radius), rotation, material)
        for level in np.linspace(height, 0, rng.integers(1, 4), endpoint=False):
            self.add("box", foot - (0, level, 0), (radius, radius, length), rotation, material)

    def heap(self, centre: np.ndarray, size: float) -> None:
        """Parts that touch or nearly do, as in a machine or on a full shelf."""
        rng, rotation = self.rng, turn(self.angle())
        materials = [self.material(float(np.linalg.norm(centre)), gloss=0.3) for _ in range(4)]
        for _ in range(rng.integers(5, 14)):
            shape = str(rng.choice(["box", "ball", "cylinder"]))
            half = size * np.exp(rng.uniform(-2.4, -0.5, 3))
            tilt = turn(0, *rng.normal(0, rng.choice([0.02, 1]), 2))
            spot = centre + rng.normal(0, 0.5 * size, 3)
            self.add(shape, spot, half, rotation @ tilt, materials[rng.integers(4)])

    def vehicle(self, foot: np.ndarray, yaw: float) -> None:
        rng, rotation, distance = self.rng, turn(yaw), float(np.linalg.norm(foot))
        paint, glass = (self.material(distance, gloss=0.9, plain=0.9) for _ in range(2))
        paint = replace(paint, gloss=paint.gloss * rng.uniform(1, 2.5))
        if rng.random() < 0.3:  # white, and in the sun
            paint = replace(paint, colour=np.full(3, rng.uniform(1, 1.8)))
        glass = replace(glass, colour=glass.colour * rng.uniform(0.1, 0.6), gloss=rng.uniform(1, 4))
        length, cabin = rng.uniform(1.7, 2.6), rng.uniform(0.5, 1.0)
        self.add("box", foot - (0, 0.55, 0), (0.85, 0.3, length), rotation, paint)
        self.add("ball", foot - (0, 0.7, 0), (0.95, 0.4, length * 1.1), rotation, paint)
        shape = str(rng.choice(["ball", "box"]))
        self.add(shape, foot - (0, 0.9, 0), (0.78, cabin, length * 0.6), rotation, glass)
        tyre, axle = self.material(distance), rotation @ turn(roll=np.pi / 2)
        for z in (-0.65 * length, 0.65 * length):
            self.add("cylinder", foot + rotation @ (0, -0.33, z), (0.33, 0.92, 0.33), axle, tyre)
