"""The names that the reference documents. Whatever it names is a promise to scripts, so members are listed by hand.

A name of `__all__` that is in no section is documented under "Other names", without members.
"""

from typing import NamedTuple


class Name(NamedTuple):
    """A function or class, by the path that scripts use, and its public members.

    A path that ends in `()` stands for the class that the function is annotated to return. A class whose base class is
    documented too lists only the members that it adds.
    """

    path: str
    members: str = ""


class Shared(NamedTuple):
    """Members that several classes of `ps` have, which are shown once."""

    title: str
    classes: str
    members: str


Sections = dict[str, list[Name | Shared]]

_DEFORMABLE = "FemBody MpmBody"
_SOLID = f"{_DEFORMABLE} RigidBody Robot"
_BODIES = f"{_SOLID} Liquid Smoke"

ENGINE: Sections = {
    "The world": [
        Name(
            "ps.World",
            "dt gravity substeps cell_size integrator tolerance time notices stats add remove things set_touching "
            "contacts step stepping solve_static solving_static state restore reset",
        ),
        Name("ps.World.contacts()", "points normals forces"),
        Name("ps.PliantError"),
    ],
    "Shared members": [
        Shared("Everything in a world", f"{_BODIES} Collider Attachment Load Cable Cavity ForceField", "state restore"),
        Shared(
            "All bodies",
            _BODIES,
            "active friction gravity_scale mass centre_of_mass momentum surface grab drag_to release",
        ),
        Shared("All solids", _SOLID, "angular_momentum kinetic_energy add_force"),
        Shared(
            "Deformable bodies",
            _DEFORMABLE,
            "material positions velocities strain force kick pin unpin set_targets pin_strength set_goal goal_strength "
            "set_muscle set_actuation stress_tensors contact_force",
        ),
        Shared(
            "Rigid bodies and robots",
            "RigidBody Robot",
            "links link_names link_poses link_twists restitution force contact_force",
        ),
        Shared(
            "Liquids and particle bodies",
            "MpmBody Liquid",
            "attribute attribute_names set_attribute surface_attribute mixing mixed_attributes",
        ),
        Shared(
            "Fluid domains",
            "Liquid Smoke",
            "shape cell_size cell_transform cfl tolerance viscosity stats set_side drain",
        ),
    ],
    "Soft and particle bodies": [
        Name(
            "ps.FemBody",
            "mesh element keeps_volume self_collision volume stress elastic_energy elastic_forces reactions set_scales "
            "set_region add_fibres rest_size set_growth_weights",
        ),
        Name("ps.FemBody.set_region()", "material tets"),
        Name("ps.FemBody.add_fibres()", "stiffness stiffening"),
        Name("ps.MpmBody", "ids spacing deformation_gradients add_particles remove_particles attach estimate"),
        Name("ps.MpmBody.estimate()", "substeps memory seconds"),
    ],
    "Materials": [
        Name("ps.Elastic", "young poisson density model damping stiffness_damping"),
        Name("ps.MooneyRivlin", "c10 c01 stable_stretch as_muscle"),
        Name("ps.Yeoh", "c10 c20 c30 stable_stretch as_muscle"),
        Name("ps.Ogden", "mu alpha stable_stretch as_muscle"),
        Name("ps.silicone"),
        Name("ps.helical_fibres"),
        Name("ps.Muscle", "groups"),
        Name("ps.Plastic", "yield_stress"),
        Name("ps.Snow", "critical_compression critical_stretch hardening"),
        Name("ps.Sand", "friction_angle cohesion packing_pressure"),
        Name("ps.Goo", "viscosity yield_stress tearing_stress"),
    ],
    "Robotics": [
        Name("ps.RigidBody", "pose velocity angular_velocity inertia move_to"),
        Name(
            "ps.Robot",
            "from_urdf from_mesh notices joints joint_names dof_names joint_positions joint_velocities joint_damping "
            "control_dofs_position control_dofs_velocity control_dofs_force set_gains set_effort_limits "
            "gravity_compensation fixed base_pose base_velocity base_angular_velocity move_base_to link_pose "
            "link_jacobian link_jacobians motor_torques set_links_touching excluded_links grow_skin skin",
        ),
        Name("ps.Link", "name shapes visuals mass centre inertia density"),
        Name(
            "ps.Joint",
            "name kind parent child origin axis lower upper swing damping friction effort mimic multiplier offset",
        ),
        Name("ps.Shape", "vertices triangles name colour missing"),
        Name("ps.Skin", "robot links tied bind"),
    ],
    "Liquid and smoke": [
        Name(
            "ps.Liquid",
            "density surface_tension yield_stress transfer flip_blend kernel volume_control positions velocities "
            "pressure whitewater open_water fill flood emit moving_surface",
        ),
        Name("ps.Liquid.emit()", "enabled velocity attributes move_to"),
        Name("ps.Liquid.flood()", "level wave_height wave_length wave_direction irregularity current"),
        Name("ps.Liquid.whitewater", "enabled amount lifetime size cap seed positions velocities kinds ages radii"),
        Name("ps.Smoke", "advection buoyancy weight vorticity dissipation cooling density temperature velocities emit"),
    ],
    "Colliders, attachments and forces": [
        Name("ps.Collider", "vertices triangles friction restitution adhesion surface move_to contact_force"),
        Name("ps.Attachment", "active collide"),
        Name("ps.Load", "body points forces active"),
        Name("ps.Cavity", "body pressure target_volume volume rest_volume active"),
        Name("ps.Cable", "body points path radius pull_point length tension displacement active"),
        Name(
            "ps.ForceField",
            "kind pose strength flow noise seed size linear_drag quadratic_drag shape z_direction falloff_type "
            "falloff_power distance_min distance_max radial_falloff radial_min radial_max use_gravity_falloff "
            "use_global_coords unit_length",
        ),
    ],
    "Geometry": [
        Name(
            "ps.TetMesh",
            "points tets edge_nodes fill kept source node_sets tet_sets tet_volumes volume cell_size surface",
        ),
        Name("ps.tetrahedralize"),
        Name("ps.find_cavities"),
        Name("ps.sample_volume"),
        Name("ps.surface_particles"),
        Name("ps.geometry.primitives.box"),
        Name("ps.geometry.primitives.sphere"),
    ],
    "Mappings": [
        Shared(
            "Mappings from tets",
            "IdentityMapping SurfaceMapping BarycentricMapping SmoothMapping",
            "apply apply_transpose node_values tet_values",
        ),
        Name("ps.IdentityMapping"),
        Name("ps.SurfaceMapping", "vertices triangles"),
        Name("ps.BarycentricMapping"),
        Name("ps.SmoothMapping"),
        Name("ps.ParticleMapping", "apply apply_transpose refit"),
        Name("ps.mapping.transfer.nodes_from_vertices"),
        Name("ps.mapping.transfer.nodes_from_vertices()", "values tet_values positions"),
        Name("ps.mapping.transfer.pinned_nodes"),
    ],
    "Learning": [
        Name("pliant.learning.WorldEnv", "sim world dt actuators reset step render close"),
        Name("pliant.learning.WorldVectorEnv", "reset step call get_attr set_attr render"),
        Name("pliant.learning.BlenderScene", "world"),
    ],
    "Files": [
        Name("ps.read_tets"),
        Name("ps.formats.cells.FormatNotice"),
        Name("ps.formats.vtu_series.VtuSeries", "add"),
    ],
}


def _functions(names: str) -> list[Name | Shared]:
    return [Name(f"pliant.{name}") for name in names.split()]


BLENDER: Sections = {
    "Starting": _functions("register unregister PliantError add_example"),
    "Roles": _functions(
        "add_soft_body add_skin add_collider add_mpm_body add_mpm_emitter add_mpm_sink add_rigid_body add_robot "
        "add_robot_skin add_liquid add_liquid_domain add_smoke add_smoke_domain switch_solver remove"
    ),
    "Cables": _functions("add_cable"),
    "Tets": _functions("import_tets make_tets extract_surface"),
    "Robots and muscles": [
        *_functions("import_urdf grow_skin skeletonize set_joint"),
        Name("pliant.set_joint()", "keyframe_insert"),
        *_functions("set_links_touching add_muscle remove_muscle"),
    ],
    "Materials": _functions("add_region remove_region add_fibres remove_fibres"),
    "Air": _functions("add_cavity find_chambers"),
    "Directing": _functions(
        "attach set_touching add_sliding_pin remove_sliding_pin use_settled_state clear_settled_state"
    ),
    "Baking": [
        *_functions("bake free_bake retime freeze relink_cache bake_to_keyframes simulate"),
        Name("pliant.simulate()", "frame world step bake close"),
    ],
    "Analysis": _functions("colour_by export_csv export_vtu"),
}

SETTINGS_TITLES = {
    "obj.pliant": "Every object",
    "obj.pliant.joint": "Robot Joint",
    "obj.pliant.robot.excluded_links[i]": "Each pair of excluded links",
    "obj.pliant.shot": "Timing",
    "obj.pliant.soft_body.sliding_pins[i]": "Each sliding pin",
    "obj.pliant.muscles.groups[i]": "Each muscle",
    "obj.pliant.materials.regions[i]": "Each material region",
    "obj.pliant.materials.fibres[i]": "Each family of passive fibres",
    "obj.pliant.air.chambers[i]": "Each chamber",
    "obj.pliant.touching": "Touches",
    "scene.pliant": "The scene",
}
"""Headings of the settings page. A role's is its button's label, and any other group's is made from its name."""
