"""What a source gives its particles, and what a bake writes of that."""

from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty

from ...core.rna import Settings

WRITTEN = ("write_color", "write_uv", "write_age", "write_source", "write_speed", "write_vorticity")


def _use_color(settings: Settings, _: object) -> None:
    if settings.color_from == "NONE":
        settings.color_from = "ONE"


def _use_mesh(settings: Settings, _: object) -> None:
    if settings.color_attribute:
        settings.color_from = "MESH"


class GivenSettings:
    """A mix-in for the PropertyGroup of a source."""

    color_from: EnumProperty(
        name="Colour From",
        description="Where the colour that its particles carry comes from",
        items=[
            ("NONE", "None", "It has no colour of its own, and looks as its material does", 0),
            ("ONE", "One Colour", "The Colour below", 1),
            ("MESH", "Mesh", "A colour attribute of the mesh, as Vertex Paint makes", 2),
        ],
        options=set(),
    )
    color: FloatVectorProperty(
        name="Colour",
        description="What its particles carry. Keyframe it to change what is poured",
        subtype="COLOR",
        default=(1, 1, 1),
        min=0,
        soft_max=1,
        max=1e6,
        update=_use_color,
    )
    color_attribute: StringProperty(
        name="Attribute",
        description="The mesh's colour attribute. If blank, the one that it renders with",
        update=_use_mesh,
        options=set(),
    )
    carried_attribute: StringProperty(
        name="Also Carry",
        description="Another attribute of the mesh, which the points and the surface get under the same name",
        options=set(),
    )
    source_number: IntProperty(
        name="Number",
        description='What the attribute "source" is on its particles. At 0, sources are counted from 1, by name',
        min=0,
        max=1_000_000,
        options=set(),
    )


def _written(name: str, description: str, *, default: bool = False) -> object:
    return BoolProperty(name=name, description=description, default=default, options=set())


class WrittenSettings:
    """A mix-in for the PropertyGroup of whatever shows particles."""

    mixing: FloatProperty(
        name="Mixing (1/s)",
        description="How fast neighbouring particles share their colours. At 0 each keeps its own, as in marbling",
        default=2,
        min=0,
        soft_max=50,
        step=100,
    )
    write_color: _written("Colour", 'Write the attribute "Col", if a source has a colour', default=True)
    write_uv: _written("UVs", 'Carry the UVs of the source\'s mesh along, as "UVMap", so that a texture flows too')
    write_age: _written("Age", 'Write the attribute "age": the seconds since the material appeared')
    write_source: _written("Source", 'Write the attribute "source": the Number of the source that it came from')
    write_speed: _written("Speed", 'Write the attribute "speed", in Blender units a second')
    write_vorticity: _written("Vorticity", 'Write the attribute "vorticity": twice its rate of turn, in 1/s')
