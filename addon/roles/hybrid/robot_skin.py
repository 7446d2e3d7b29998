"""A mesh that is filled with flesh, which a robot's links carry."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import bpy
from bpy.props import FloatProperty, PointerProperty
from bpy.types import Object, Scene

from ...core import hierarchy, registry
from ...core.rna import Settings, props
from ...core.role import Diagnostic
from ...scene import inspection
from ..common import detail, solids
from ..common.body_settings import BodySettings, copy_property
from ..mpm import mpm_materials, particle_role
from ..mpm.mpm_body import FilledRole, MpmBodySettings
from ..rigid import members

if TYPE_CHECKING:
    from ....solvers.hybrid.skin import Skin


class RobotSkinSettings(particle_role.ParticleSettings, bpy.types.PropertyGroup):
    robot: PointerProperty(
        type=bpy.types.Object,
        name="Robot",
        description="The robot whose links are this body's bones",
        poll=lambda _, obj: members.is_robot(obj),
    )
    grip: FloatProperty(
        name="Grip",
        description="Flesh this near to a link follows it, and the rest can squash. At 0 it is one layer of particles",
        min=0,
        step=0.1,
        precision=4,
        unit="LENGTH",
        options=set(),
    )
    preset: copy_property(mpm_materials.MaterialSettings, "preset", default="JELLY")
    target_particles: copy_property(MpmBodySettings, "target_particles", default=12_000)
    output: particle_role.output_property([item for item in particle_role.OUTPUTS[::-1] if item[0] != "AUTO"])
    detail: detail.levels_property()
    friction: copy_property(BodySettings, "friction", default=0.2)
    gravity_scale: copy_property(BodySettings, "gravity_scale")


class RobotSkin(FilledRole):
    """Once linked, `body` is a `Skin`. `vertices` and `triangles` are the mesh at rest."""

    key = "robot_skin"
    label = "Robot Skin"
    description = "Make the selected meshes soft flesh on the bones of a robot, which can be found from their shape"
    icon = "OUTLINER_OB_ARMATURE"
    Settings = RobotSkinSettings
    is_rigged = True
    keeps_shape = True
    carrier_setting = "robot"
    body_type = "Skin"
    body: "Skin"

    @classmethod
    def on_add(cls, obj: Object) -> None:
        super().on_add(obj)
        deformers = hierarchy.deforming_armatures(obj)
        robots = filter(None, map(members.robot_of, (*deformers, obj.parent)))
        props(obj).robot_skin.robot = props(obj).robot_skin.robot or next(robots, None)

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from solids.has_faces(obj)
        robot = props(obj).robot_skin.robot
        if not members.is_robot(robot) or robot.name not in scene.objects:
            yield Diagnostic(f'The skin "{obj.name}" has no robot in this scene. Choose one, or press Skeletonize.')
        elif (first := skin_of(robot, scene)) != obj:
            yield Diagnostic(
                f'"{robot.name}" has two skins, "{first.name}" and "{obj.name}". Join them, or remove one.'
            )
        if props(obj).robot_skin.output == "MESH":
            yield from inspection.render_topology(obj, scene)
        yield from super().check(obj, scene)

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        return ("mpm", "hybrid")

    def build(self) -> Iterator[None]:
        self.vertices, self.triangles = solids.solid_surface(self.stage, self.obj)
        yield

    def link(self) -> Iterator[None]:
        from ....solvers.hybrid.building import flesh_in, spacing_for
        from ....solvers.hybrid.robot import Robot

        options = props(self.obj).robot_skin
        robot, shape = self.run.role_for(options.robot).body, (self.vertices, self.triangles)
        assert isinstance(robot, Robot)
        spacing = options.spacing * self.stage.scale or spacing_for(*shape, options.target_particles)
        grip, as_mesh = options.grip * self.stage.scale or None, options.output == "MESH"
        particles = flesh_in(robot, *shape, spacing)
        yield
        self.add_body(particles, spacing, self.vertices)
        self.body.bind(robot, grip=grip)
        if as_mesh:
            yield
            yield from self.adding_mesh_output(particles, self.vertices)


ROLE = RobotSkin


def skin_of(robot: Object, scene: Scene) -> Object | None:
    """The object that is a robot's skin; None if it has none."""
    skins = (
        obj for obj, role in registry.participants(scene) if issubclass(role, RobotSkin) and role.carrier(obj) == robot
    )
    return next(skins, None)


def add_robot_skin(obj: Object, **settings: object) -> Settings:
    """Make a mesh the soft flesh of a robot, and return its settings.

    Keywords set them: `robot` is the robot's object, and `young` is in Pa.
    """
    return RobotSkin.assign(obj, settings)
