"""Makes a world of a drawn scene, by the engine's public names. A new kind of body is an entry in `BUILDERS`."""

import numpy as np
import pliant.solvers as ps

from . import shapes
from .checker import Subject
from .generator import DAMPING, GRAVITY, JOINT_DAMPING, STIFFNESS_DAMPING, Piece, Scene

_LINKS = 3


def build(scene: Scene) -> tuple[ps.World, list[Subject], list[Subject]]:
    """The world, its bodies in the order of `scene.pieces`, and its colliders in that of `scene.parts`."""
    world = ps.World(dt=1 / scene.frame_rate, gravity=(0, 0, -GRAVITY))
    world.name_time = lambda time: f"in frame {int(time * scene.frame_rate + 1e-6) + 1}"
    bodies, colliders = [BUILDERS[piece.kind](piece) for piece in scene.pieces], []
    for part in scene.parts:
        collider = ps.Collider(*part.mesh, friction=scene.friction, restitution=scene.restitution)
        colliders.append(Subject(part.name, collider, np.ptp(part.mesh[0], axis=0).max(), solid=part.solid))
    for subject in (*bodies, *colliders):
        subject.thing.name = subject.name
        world.add(subject.thing)
    return world, bodies, colliders


def _placed(piece: Piece) -> shapes.Mesh:
    return piece.mesh[0] @ piece.rotation.T + piece.position, piece.mesh[1]


def _soft(piece: Piece) -> Subject:
    material = ps.Elastic(
        piece.young, piece.poisson, piece.density, damping=DAMPING, stiffness_damping=STIFFNESS_DAMPING
    )
    body = ps.FemBody(ps.tetrahedralize(*_placed(piece), target_tets=piece.tets), material, friction=piece.friction)
    body.velocities = piece.velocity + np.cross(piece.spin, body.positions - body.centre_of_mass)
    return Subject(piece.name, body, piece.size, soft=True)


def _rigid(piece: Piece) -> Subject:
    body = ps.RigidBody(*_placed(piece), density=piece.density, friction=piece.friction)
    body.velocity, body.angular_velocity = piece.velocity, piece.spin
    return Subject(piece.name, body, piece.size, rolls=piece.shape in shapes.ROUND)


def _robot(piece: Piece) -> Subject:
    """A limp chain of boxes along x, on hinges with limits and a little dry friction, too short to reach itself."""
    pitch, thickness = piece.size / _LINKS, np.ptp(piece.mesh[0][:, 1])
    shape = ps.Shape(*shapes.box((0.9 * pitch, thickness, thickness), (pitch / 2, 0, 0)))
    links = [ps.Link(f"link {k}", shapes=[shape], density=piece.density) for k in range(_LINKS)]
    origin = np.eye(4)
    origin[0, 3] = pitch
    friction = 0.05 * piece.density * pitch * thickness**2 * GRAVITY * pitch
    hinge = {"origin": origin, "lower": -1.0, "upper": 1.0, "friction": friction}
    joints = [
        ps.Joint(f"hinge {k}", "revolute", f"link {k - 1}", f"link {k}", axis=np.eye(3)[1 + k % 2], **hinge)
        for k in range(1, _LINKS)
    ]
    arm = -piece.size / 2 * piece.rotation[:, 0]
    robot = ps.Robot(
        links, joints, position=piece.position + arm, rotation=piece.rotation, fixed=False, friction=piece.friction
    )
    robot.joint_damping = JOINT_DAMPING * robot.joint_inertias
    robot.base_velocity, robot.base_angular_velocity = piece.velocity + np.cross(piece.spin, arm), piece.spin
    return Subject(piece.name, robot, piece.size)


BUILDERS = {"soft": _soft, "rigid": _rigid, "robot": _robot}
