"""Finds all the pieces of an object, in all the frames of its scene, before the first is simulated."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from bpy.types import Object

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.limits import MAX_TRIANGLES, refuse_past, refuse_too_many_bodies
from ...core import registry, units
from ...core.references import Ref
from ...core.rna import present
from ...scene import instancing, meshes
from ...scene.stage import Stage
from ..common.solids import is_flat
from .loose_parts import Part, loose_parts
from .mesh_copy import MeshCopy
from .piece import Key, Piece, Shape, share_models
from .setting import LOOSE_PARTS
from .tracking import Track, Tracker, may_change

_taken: WeakKeyDictionary[Stage, dict[int, "Census"]] = WeakKeyDictionary()


@dataclass
class Census:
    """`pieces` are in the order that they start, and `shapes` in that of their sources' vertices."""

    pieces: list[Piece] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    last_frame: int = 0
    own_vertices: int = 0
    """Of the object's own mesh, such as an emitter."""
    own_mesh: MeshCopy | None = None
    """That mesh, if it is made into pieces. If not, it stays as it is."""
    is_mirrored: bool = False
    """Whether the object has a negative scale."""
    matrices: dict[float, Array] = field(default_factory=dict)
    """The object's own, at each frame."""
    notices: list[str] = field(default_factory=list)

    @property
    def has_instances(self) -> bool:
        return any(piece.key is not None for piece in self.pieces)

    @property
    def most_at_once(self) -> int:
        events = sorted(each for piece in self.pieces for each in ((piece.shown, 1), (piece.gone, -1)))
        return int(np.cumsum([change for _, change in events], dtype=np.int64).max(initial=0))


def taking(stage: Stage, obj: Object) -> Generator[None, None, Census]:
    """From the stage's frame, where it also leaves the stage. Each stage takes it once."""
    known = _taken.setdefault(stage, {})
    if (uid := obj.session_uid) not in known:
        first = stage.frame
        try:
            known[uid] = yield from _counting(stage, Ref(obj))
        finally:
            stage.frame = first  # After a fault, or when it is dropped, its object may be gone.
        stage.set_frame(first)
    return known[uid]


def _counting(stage: Stage, ref: Ref[Object]) -> Generator[None, None, Census]:
    obj, first = ref.get(), stage.frame
    by_parts = present(registry.role_of(obj)).settings_of(obj).bodies == LOOSE_PARTS
    census = Census(last_frame=units.last_frame(stage.scene), is_mirrored=np.linalg.det(stage.matrix(obj)) < 0)
    census.own_vertices = _own_vertices(stage, obj)
    if by_parts and not instancing.sources(obj):
        _add_own_parts(census, stage, obj)
    tracker = Tracker(stage, obj)
    for frame in range(first, max(census.last_frame, first) + 1):
        stage.set_frame(frame)
        tracker.look()
        census.matrices[frame] = stage.matrix(obj := ref.get())
        if by_parts and (census.own_mesh or not census.own_vertices) and not instancing.sources(obj):
            _require_same_mesh(census, stage, obj)
        if frame == first and not may_change(stage, obj):
            break
        yield
    else:
        stage.set_frame(frame)
        yield from tracker.looking_past_the_end()
    yield from _adding_instances(census, _bundles(tracker.tracks, ref.get(), by_parts), stage, ref.name, by_parts)
    _require_pieces(census, ref.name, by_parts)
    census.pieces.sort(key=lambda piece: piece.start)
    share_models(census.shapes)
    if tracker.numbering.is_ambiguous:
        census.notices.append(
            f'The instances of "{ref.name}" have no IDs, so they are told apart by their order. '
            "If pieces appear or vanish in the wrong places, give each a lasting one with a Set ID node."
        )
    return census


def _own_vertices(stage: Stage, obj: Object) -> int:
    parts = stage.parts(obj)
    return len(parts[0].shape.points) if parts and not parts[0].id else 0


def _add_own_parts(census: Census, stage: Stage, obj: Object) -> None:
    parts = stage.parts(obj)
    if not census.own_vertices or not len(parts[0].shape.triangles):
        return
    stage.vertices(obj)  # It refuses a NaN.
    with meshes.mesh_of(shown := stage.evaluated(obj)) as mesh:
        source = MeshCopy.of(mesh, shown).with_groups(mesh, shown)
    found = loose_parts(source.positions.astype(np.float64), source.triangles)
    refuse_too_many_bodies(len(found), f'"{obj.name}"')
    census.shapes += [Shape(source, part) for part in found]
    census.pieces += [Piece(shape, parts[0].matrix, stage.frame, stage.frame) for shape in census.shapes]
    census.own_mesh = source if found else None


def _require_same_mesh(census: Census, stage: Stage, obj: Object) -> None:
    parts = stage.parts(obj)
    is_bare = not (census.own_mesh or (parts and not parts[0].id and len(parts[0].shape.triangles)))
    if not is_bare and (count := _own_vertices(stage, obj)) != census.own_vertices:
        raise PliantError(
            f'"{obj.name}" goes from {census.own_vertices:,} vertices to {count:,} at frame {stage.frame}, and only '
            "instances can come and go. Leave them unrealized, or keep its vertex count the same."
        )


def _bundles(tracks: list[Track], obj: Object, by_parts: bool) -> list[list[Track]]:
    """The meshes that make one instance between them, as those of a collection do. One that holds all is opened."""
    if by_parts:
        return [[track] for track in tracks]
    # The first number of a particle is its system's, and that of a vertex's instance is the child's.
    depth = 2 if instancing.particle_modifiers(obj) or instancing.instanced_children(obj) else 1
    while len({track.key[:depth] for track in tracks}) == 1 and depth < max(len(track.key) for track in tracks) - 1:
        depth += 1
    bundles: dict[tuple[Key, int, int, float], list[Track]] = {}
    for track in tracks:
        bundles.setdefault((track.key[:depth], track.shown, track.growing, track.gone), []).append(track)
    return list(bundles.values())


def _adding_instances(
    census: Census, bundles: list[list[Track]], stage: Stage, name: str, by_parts: bool
) -> Generator[None, None, None]:
    shapes: dict[object, list[Shape]] = {}
    seconds, triangles = units.frame_seconds(stage.scene), 0
    for tracks in bundles:
        lead, matrix = tracks[0], tracks[0].matrices[tracks[0].growing]
        within = [np.linalg.solve(matrix, track.matrices[track.growing]) for track in tracks[1:]]
        kind = (*(track.mesh for track in tracks), (np.round(within, 3) + 0.0).tobytes())
        if kind not in shapes:
            others = [track.mesh.transformed(each) for track, each in zip(tracks[1:], within, strict=True)]
            shapes[kind] = _shapes_of(MeshCopy.joined([lead.mesh, *others]) if others else lead.mesh, name, by_parts)
            census.shapes += shapes[kind]
        velocity, spin = lead.motion(seconds)
        attributes = dict(lead.attributes)
        if (given := attributes.pop("velocity", None)) and given.data_type == "FLOAT_VECTOR" and not velocity.any():
            velocity = census.matrices[lead.shown][:3, :3] @ given.values[0]
        start = lead.shown + lead.growing
        has_grown = not lead.growing or (len(lead.matrices) > lead.growing + 1 and start <= census.last_frame)
        timing = lead.shown, start if has_grown else math.inf, lead.gone
        growing = lead.matrices[: lead.growing + (not has_grown)]
        census.pieces += [
            Piece(shape, matrix, *timing, lead.key, lead.later_keys, growing, velocity, spin, attributes)
            for shape in shapes[kind]
        ]
        triangles += sum(len(shape.triangles) for shape in shapes[kind])
        refuse_past(MAX_TRIANGLES, triangles, f'triangles in the pieces of "{name}"', "Use fewer or simpler ones.")
        yield


def _shapes_of(mesh: MeshCopy, name: str, by_parts: bool) -> list[Shape]:
    vertices = mesh.positions.astype(np.float64)
    if not np.isfinite(vertices).all():
        raise PliantError(f'An instance of "{name}" has a NaN or infinite vertex. Mend it.')
    whole = [] if is_flat(vertices) else [Part(np.arange(len(vertices), dtype=np.int64), mesh.triangles)]
    if not (parts := loose_parts(vertices, mesh.triangles) if by_parts else whole):
        raise PliantError(
            f'An instance of "{name}" is flat and encloses no volume. Give it thickness, or leave it out.'
        )
    return [Shape(mesh, part) for part in parts]


def _require_pieces(census: Census, name: str, by_parts: bool) -> None:
    if not census.pieces and by_parts:
        raise PliantError(
            f'No part of "{name}" encloses a volume. Give it thickness, by Extrude or a Solidify modifier.'
        )
    if not census.pieces:
        raise PliantError(
            f'"{name}" shows no instances of meshes up to frame {census.last_frame}. '
            "Set Bodies to Loose Parts, or remove its Realize Instances node."
        )
    if all(piece.start == math.inf for piece in census.pieces):
        raise PliantError(f'The instances of "{name}" never stop growing, so none can start. Let them reach a size.')
    refuse_too_many_bodies(census.most_at_once, f'"{name}"')
