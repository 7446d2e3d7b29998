"""A two-link arm, with a skin grown on it, sweeps a ball away and swings back."""

from mathutils import Matrix

from ...addon.hybrid import grow_skin
from ...addon.rigs.joint_settings import set_joint
from ...addon.roles.rigid_body import add_rigid_body
from ...addon.roles.robot import add_robot
from ..studio import Studio

KERNELS = ("hybrid",)
LINK = 0.2
# Each link's joint axis, and its angle at some frames.
MOVES = {
    "Upper Arm": ((0, 1, 0), {1: 0, 20: 0.55, 46: 0.55, 68: 0}),
    "Forearm": ((0, 0, 1), {1: 0, 20: -0.7, 36: 1.0, 46: 1.0, 68: 0}),
}


def build(studio: Studio) -> None:
    studio.frames(72)
    studio.floor(20)
    studio.camera((1.25, -0.8, 0.65), (0.2, 0.2, 0.12), lens=45)
    studio.cylinder("Post", 0.03, 0.3, location=(-0.05, 0, 0.15), colour=(0.08, 0.08, 0.09))
    base = parent = studio.link("Arm", None)
    base.location, base.empty_display_size = (0, 0, 0.28), 0.1
    for name, (axis, angles) in MOVES.items():
        link = studio.box(name, (LINK, 0.02, 0.02), location=(LINK * (parent is not base), 0, 0))
        link.data.transform(Matrix.Translation((LINK / 2, 0, 0)))
        link.parent, parent = parent, link
        set_joint(link, kind="REVOLUTE", axis=axis, control="POSITION")
        for frame, angle in angles.items():
            set_joint(link, angle=angle).keyframe_insert("angle", frame=frame)
    add_robot(base, density=100)
    skin = grow_skin(base, 0.05, young=2e4, poisson=0.45, damping=10, gravity_scale=0, target_particles=6000)
    studio.place(skin.id_data, colour=(0.85, 0.4, 0.25), roughness=0.35, smooth=True)
    ball = studio.sphere("Ball", 0.1, subdivisions=3, location=(0.33, 0.14, 0.1), colour=(0.1, 0.35, 0.8))
    add_rigid_body(ball, density=500)
