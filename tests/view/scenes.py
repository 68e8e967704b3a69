"""A scene with all that can be drawn, and recordings of it that need no step."""

import base64
import gzip
import json
import re
from dataclasses import replace
from functools import cache

import numpy as np

import argusjax as aj
from argusjax._scene.triangles import Triangles
from tests.support import GhostScene

HOSTILE = "</script><b>"
RED, GREEN, BLUE = np.eye(3)


def workshop():
    scene = GhostScene()
    scene.add_ground()
    hills = aj.Heightfield(0.1 + 0.1 * np.eye(4), size=(1, 1))
    scene.add_body("hill", hills, position=(-2, 1, 0), motion="anchored")
    scene.add_body("door", aj.Box((1, 0.1, 2), color=BLUE), position=(0.5, 1, 1))
    scene.add_joint("$hinge^$", "revolute", body="door", anchor=(0, 1, 1), limits=(0, 2))
    scene.add_body(HOSTILE, aj.Sphere(0.4, color=RED), position=(0, -1, 0.4))
    scene.add_body("drum", [aj.Cylinder(0.3, 0.6), aj.Capsule(0.1, 1)], position=(2, 0, 0.6))
    scene.add_mover("lift", aj.BodyPosition(position=(2, 0, 2)), body="drum")
    scene.add_mover("jet", aj.BodyThrust(force=(1, 0, 0), at=(0, 0, 0.5)), body="drum")
    scene.add_socket("pin", body="drum", polarity="male", position=(0, 0, 0.4))
    scene.add_socket("hole", body=HOSTILE, polarity="female", position=(0, 0, 0.4))
    scene.add_socket_pair("pair", "pin", "hole")
    scene.add_body("sail", aj.Sphere(0.4, color=RED), position=(-2, -1, 0.2))
    sail = Triangles(
        np.float32([(0, 0, 0), (0, 0, 1), (1, 0, 0)]), np.int32([(0, 1, 2)]), (*GREEN, 1)
    )
    bodies = scene._declared.bodies
    bodies["sail"] = replace(bodies["sail"], visuals=(sail,))
    return scene


def simulation():
    return aj.Simulation(workshop(), worlds=3)


@cache
def recording():
    """Three worlds at 0, 0.5 and 1 s. The ball rises, and at the end is gone from world 1."""
    sim = simulation()
    states = [sim.state]
    sim.entity(HOSTILE).set_position((0, -1, 1.5))
    sim.joint("$hinge^$").set_motor(np.array([0.5, 1, 2.0]), mode="position", max_force=9)
    states.append(sim.state)
    sim.entity(HOSTILE).despawn(where=np.arange(3) == 1)
    return aj.Recording(sim, [*states, sim.state], dt=0.5)


@cache
def resized():
    """Two worlds, of which the second has larger shapes, and a scene that declares those sizes."""

    def scene(edges, capsule, radius):
        scene = aj.Scene()
        scene.add_body("post", [aj.Sphere(0.3), aj.Box((0.1, 0.1, 1))], position=(0, 2, 0))
        askew = {"position": (0.5, 0, 0.2), "orientation": (0.8, 0, 0.6, 0)}
        shapes = [
            aj.Capsule(*capsule, name="pill", color=RED, **askew),
            aj.Box(edges, name="crate", color=BLUE, position=(-2, 0, 0)),
            aj.Sphere(radius, name="ball", color=GREEN, position=(3, 0, 0)),
        ]
        # The post alone moves, so it sets the margins of the picture in both scenes.
        scene.add_body("load", shapes, motion="anchored", orientation=(0.96, 0, 0, 0.28))
        return scene

    larger = {"crate": (1.5, 0.6, 1), "pill": (0.45, 2), "ball": 0.6}
    sim = aj.Simulation(scene((0.5, 0.5, 0.5), (0.3, 0), 0.3), worlds=2)
    for name, size in larger.items():
        sim.shape(name).set_size(np.array([size, size]), where=np.array([False, True]))
    return sim, scene(*larger.values())


def pixels_of(image, color):
    """The rows and columns that show a pure red, green or blue, however it is lit."""
    image = np.asarray(image)[..., :3].astype(int)
    return np.nonzero((image @ color > 100) & (image @ (1 - color) < 30))


def contents(path):
    """The header of the recording in a saved page."""
    packed = re.search(r'id="recording" type="text/plain">(.*?)<', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)).partition(b"\n")[0])
