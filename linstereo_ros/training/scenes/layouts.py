"""What stands where: rooms, streets, wild ground and floating clutter."""

import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.builder import FLAT, SceneBuilder
from linstereo_ros.training.scenes.solids import Camera, turn
from linstereo_ros.training.scenes.textures import log_uniform


def room(rng: Generator, camera: Camera) -> SceneBuilder:
    scene = SceneBuilder(rng, camera, rng.uniform(0.5, 1.7), rng.uniform(-0.1, 0.45))
    depth, rotation = log_uniform(rng, 3, 12), turn(rng.uniform(-0.7, 0.7))
    scene.ground(depth / 2)
    walls = (
        ((0, 0, depth), turn()),
        ((-depth * rng.uniform(0.2, 0.9), 0, 0), turn(np.pi / 2)),
        ((depth * rng.uniform(0.2, 0.9), 0, 0), turn(np.pi / 2)),
        ((0, -rng.uniform(1, 3), 0), FLAT),
    )
    for centre, facing in walls:
        material = scene.material(depth, plain=0.55)
        scene.add("card", rotation @ centre, (60, 60, 1), rotation @ facing, material)
    for _ in range(rng.integers(1, 8)):  # pictures, cupboards and doors on the far wall
        spot = (rng.normal(0, depth / 2.5), rng.uniform(-1.5, scene.eye), depth)
        half = (*rng.uniform(0.1, 0.8, 2), log_uniform(rng, 0.01, 0.5))
        scene.add("box", rotation @ spot, half, rotation)
    near = max(1.4, depth * rng.uniform(0.25, 0.55))
    for _ in range(rng.integers(1, 5)):
        scene.furniture(scene.on_ground(near, depth), rng.uniform(0.3, 0.7))
    for _ in range(rng.integers(1, 6)):
        box = rng.uniform((0.1, 0.1, 0.1), (0.5, 0.9, 0.5))
        scene.block(scene.on_ground(near, depth), box, scene.angle())
    for _ in range(rng.integers(4, 18)):
        distance = rng.uniform(near, depth)
        scene.clutter(scene.in_view(distance), distance * log_uniform(rng, 0.03, 0.14))
    return scene


def workshop(rng: Generator, camera: Camera) -> SceneBuilder:
    """A corner seen from close by: big plain things, crowded, with narrow gaps between them."""
    scene = SceneBuilder(rng, camera, rng.uniform(0.5, 1.2), rng.uniform(0, 0.35))
    depth, yaw = rng.uniform(3, 5.5), rng.uniform(-0.9, 0.9)
    scene.ground(depth / 2)
    for facing in (turn(yaw), turn(yaw - np.sign(yaw) * np.pi / 2)):
        wall = scene.material(depth, plain=0.65)
        scene.add("card", facing @ (0, 0, depth), (60, 60, 1), facing, wall)
    for _ in range(rng.integers(2, 7)):
        half = rng.uniform((0.1, 0.1, 0.1), (0.45, 0.8, 0.45))
        scene.block(scene.on_ground(0.6 * depth, depth), half, yaw + rng.normal(0, 0.3))
    for _ in range(rng.integers(1, 4)):
        scene.furniture(scene.on_ground(0.55 * depth, depth), rng.uniform(0.25, 0.6))
    if rng.random() < 0.4:
        scene.railing(scene.on_ground(0.55 * depth, depth), rng.uniform(0.5, 1.3), scene.angle())
    for _ in range(rng.integers(2, 6)):
        scene.heap(scene.in_view(depth * rng.uniform(0.55, 1)), depth * rng.uniform(0.05, 0.14))
    for _ in range(rng.integers(1, 6)):
        scene.clutter(scene.in_view(depth * rng.uniform(0.5, 1)), depth * rng.uniform(0.03, 0.1))
    return scene


def street(rng: Generator, camera: Camera) -> SceneBuilder:
    scene = SceneBuilder(rng, camera, rng.uniform(0.8, 2), rng.uniform(-0.03, 0.15))
    scene.ground(8)
    yaw = rng.normal(0, 0.35)
    for side in (-1, 1):
        kerb = side * rng.uniform(3, 9)
        scene.add("box", turn(yaw) @ (kerb + 3 * side, scene.eye, 60), (3, 0.12, 58), turn(yaw))
        for along in rng.uniform(10, 70, rng.integers(0, 5)):
            half = rng.uniform((2, 1, 3), (5, 8, 9))
            foot = turn(yaw) @ (kerb + side * (half[0] + rng.uniform(1, 5)), scene.eye, along)
            scene.block(foot, half, yaw)
    for _ in range(rng.integers(1, 5)):
        scene.block(scene.on_ground(35, 110), rng.uniform(3, 12, 3), scene.angle())
    for _ in range(rng.integers(1, 6)):
        scene.vehicle(scene.on_ground(6, 35), yaw if rng.random() < 0.7 else scene.angle())
    for _ in range(rng.integers(0, 3)):
        heading = yaw if rng.random() < 0.6 else scene.angle()
        scene.railing(scene.on_ground(7, 25), rng.uniform(0.7, 2), heading)
    for _ in range(rng.integers(3, 11)):
        top = (None, "box", "foliage", "foliage")[rng.integers(4)]
        scene.pole(scene.on_ground(6, 45), rng.uniform(1, 5), log_uniform(rng, 0.03, 0.22), top)
    for _ in range(rng.integers(1, 6)):
        scene.bush(scene.on_ground(9, 50) - (0, 0.6, 0), rng.uniform(0.8, 3))
    for _ in range(rng.integers(0, 5)):
        scene.clutter(scene.on_ground(6, 25) - (0, 0.6, 0), rng.uniform(0.4, 1.1))
    return scene


def wilds(rng: Generator, camera: Camera) -> SceneBuilder:
    """A forest floor or a sea bed: rocks, stems and growth, open above."""
    scene = SceneBuilder(rng, camera, rng.uniform(0.6, 2.5), rng.uniform(-0.15, 0.55))
    scene.ground(4)
    soil = scene.solids[0].material
    for _ in range(rng.integers(3, 22)):
        foot = scene.on_ground(2.5, 20)
        half = foot[2] * log_uniform(rng, 0.02, 0.25) * rng.uniform((0.6, 0.15, 0.6), 1)
        tilt = turn(scene.angle(), *rng.normal(0, 0.3, 2))
        scene.add("ball", foot, half, tilt, soil if rng.random() < 0.7 else None)
    for _ in range(rng.integers(0, 10)):
        scene.pole(scene.on_ground(2.5, 20), rng.uniform(1, 8), log_uniform(rng, 0.015, 0.3), None)
    for _ in range(rng.integers(0, 5)):
        scene.bush(scene.on_ground(3, 20) - (0, 0.3, 0), rng.uniform(0.4, 1.8))
    for _ in range(rng.integers(1, 7)):
        distance = log_uniform(rng, 2, 10)
        scene.clutter(scene.in_view(distance), distance * log_uniform(rng, 0.04, 0.2))
    return scene


def floating(rng: Generator, camera: Camera) -> SceneBuilder:
    """Things at any depth and angle, so that layout is never a substitute for matching."""
    scene = SceneBuilder(rng, camera, 0, 0)
    far = log_uniform(rng, 3, 12)
    backdrop = rng.random() < 0.85
    if backdrop:
        scene.add("card", (0, 0, far), (300, 300, 1), turn(*rng.normal(0, 0.35, 3)))
    for _ in range(rng.integers(8, 36) if backdrop else rng.integers(2, 9)):
        distance = log_uniform(rng, 1.6, far)
        scene.clutter(scene.in_view(distance), distance * log_uniform(rng, 0.03, 0.22))
    return scene


def rigging(rng: Generator, camera: Camera) -> SceneBuilder:
    """Ropes a few pixels wide, nets and slats, before a strongly textured wall or open water."""
    scene = SceneBuilder(rng, camera, 0, 0)
    scene.plain_share, far = 0.15, log_uniform(rng, 2.5, 9)
    if rng.random() < 0.85:
        scene.add("card", (0, 0, far), (300, 300, 1), turn(*rng.normal(0, 0.15, 3)))
    for _ in range(rng.integers(3, 12)):
        distance = log_uniform(rng, 1.6, 0.85 * far)
        radius = log_uniform(rng, 2.5, 8) * distance / camera.focal
        lean = turn(0, rng.normal(0, 0.15), rng.normal(0, rng.choice([0.03, 0.4, 1.5])))
        rope, half = (
            scene.material(distance, plain=0.5),
            (radius, distance * rng.uniform(0.1, 0.6), radius),
        )
        scene.add("cylinder", scene.in_view(distance), half, lean, rope)
    for _ in range(rng.integers(1, 6)):
        distance, shape = (
            log_uniform(rng, 1.6, 0.9 * far),
            str(rng.choice(["net", "ring", "box", "box"])),
        )
        half_size = distance * rng.uniform((0.04, 0.04, 0.002), (0.2, 0.2, 0.02))
        scene.add(shape, scene.in_view(distance), half_size, turn(*rng.normal(0, 0.15, 3)))
    return scene


LAYOUTS = (room, room, *[workshop] * 3, *[street] * 3, wilds, floating, floating, rigging)
