"""The robot that scripts use: an articulated body that may have a skin.

The skin's modules are imported only when one is made, so a robot without one never loads the MPM solver.
"""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ..core.protocol import Thing
from ..rigid.articulated_body import ArticulatedBody
from ..scene.materials import Elastic

if TYPE_CHECKING:
    from .building import Grow
    from .skeleton import Skeletonize
    from .skin import Associate, Skin

SKIN_FRICTION = 0.2  # At the usual 0.5, a limb that sweeps down on a ball jams it against the floor.


class Robot(ArticulatedBody):
    """A tree of rigid `links`, connected by `joints`, which may carry a soft skin.

    Its root link starts at `position`, in m, and `rotation`: a 3 x 3 matrix, a quaternion (w, x, y, z), or roll, pitch
    and yaw in rad. The root stays there if `fixed`, and otherwise floats. With `self_collision` its links collide with
    each other, apart from those that meet at a joint. `friction` is Coulomb's coefficient, and `restitution` the share
    of their speed that its links bounce back with.

    Arrays of joint values follow `dof_names`: one entry for each joint, but three for a ball, whose position is a
    rotation vector and whose velocity and force are about its child's axes. Units are rad or m, and N·m or N. One
    number stands for all entries. A `joints` argument takes a name or a list of names, and None means all.

    Joints swing freely until they are controlled. Mimic joints are listed too, but only ever follow their leaders.
    """

    _skin: "Skin | None" = None

    @classmethod
    def from_mesh(
        cls,
        vertices: ArrayLike,
        triangles: ArrayLike,
        material: Elastic,
        *,
        skeletonize: "Skeletonize | None" = None,
        associate: "Associate | None" = None,
        joint_kind: str = "revolute",
        bone_length: float | None = None,
        spacing: float | None = None,
        grip: float | None = None,
        fixed: bool = False,
        friction: float = SKIN_FRICTION,
    ) -> "Robot":
        """A robot whose links run along the limbs of a mesh, and whose `skin` of `material` fills the rest of it.

        `joint_kind` is "revolute" or "ball". `bone_length` is in m; by default the longest limb gets about three
        bones. `spacing` is the particles', in m; by default there are about 15,000. `associate` and `grip` are those of
        `Skin.bind`. `skeletonize(vertices, triangles)` replaces the search for bones: it returns (k, 3) points and
        (k - 1, 2) edges that make a tree, rooted at point 0.
        """
        from . import building

        skeleton = building.skeleton_for(vertices, triangles, material, bone_length, skeletonize)
        links, joints = building.links_and_joints(skeleton, joint_kind, material.density)
        robot = cls(links, joints, position=skeleton.points[0], fixed=fixed, friction=friction)
        building.fill_skin(robot, vertices, triangles, material, associate=associate, spacing=spacing, grip=grip)
        return robot

    def grow_skin(
        self,
        material: Elastic,
        thickness: float,
        *,
        grow: "Grow | None" = None,
        associate: "Associate | None" = None,
        spacing: float | None = None,
        grip: float | None = None,
        friction: float = SKIN_FRICTION,
    ) -> "Skin":
        """Cover the links' shapes, as they stand now, in `thickness` m of `material`, and return that skin.

        Adding the robot to a world after this adds both. `spacing` is the particles', in m; by default 2.5 to 5 of them
        span the thickness. `associate` and `grip` are those of `Skin.bind`. `grow(robot, thickness, spacing)` replaces
        the sampling: it returns (n, 3) particles in world space, one to a cubed spacing.
        """
        from . import building

        return building.grow_skin(
            self, material, thickness, grow=grow, associate=associate, spacing=spacing, grip=grip, friction=friction
        )

    @property
    def skin(self) -> "Skin | None":
        """Its `Skin`, or None. Poses and velocities that are assigned to the robot take the skin along."""
        return self._skin

    def set_skin(self, skin: "Skin") -> None:
        """For `Skin.bind` to call."""
        self._skin = skin

    def companions(self) -> list[Thing]:
        return [] if self._skin is None else [self._skin]

    def _on_pose_assigned(self) -> None:
        if self._skin is not None:
            self._skin.follow_link_poses()

    def _on_velocity_assigned(self) -> None:
        if self._skin is not None:
            self._skin.follow_link_velocities()
