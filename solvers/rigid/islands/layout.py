"""Lays a world's rigid bodies and colliders out as the records of a `Pool`."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ...contact.solids import arrays
from ...contact.solids.colliders import ColliderMeshes
from ...contact.solids.packing import Fits, pack_solids
from ...core.checks import Array
from ...core.protocol import Thing
from ...scene.collider import Collider
from ..inertia import unpack_inertials
from ..joint_laws import ROWS_PER_DOF
from ..kinematics import ROOT
from ..model import MultibodyModel, adjacent_links
from ..prediction import prediction_length
from ..stepper import ANGLE_PER_SUBSTEP
from .broad_phase import link_key
from .ensemble import Ensemble, offsets
from .records import BLOCK, BODY, CONTACT, JACOBIAN, LINK, SETTINGS, SHAPE, Pool
from .search import Geometry
from .tree_motion import DIRECTION

if TYPE_CHECKING:
    from ..multibody import Multibody

CHUNKS = 16
_SAFE_SHARE = 0.2  # of a shape's thickness
_SAFE_IF_CONCAVE = 0.01  # of its size, at most
_MARGIN_IF_CONCAVE = 0.2  # of the usual; a mesh's search grows faster than the square of its margin
_LEAST_TURN, _MOST_TURN = 0.15, 0.6  # rad, of a free body in one part


class Layout:
    """`meshes` has the vertices that each collider's tree is built from, which decide the order of its contacts.

    An `old` layout lends the shapes of the bodies that it had too.
    """

    ensemble: Ensemble
    geometry: Geometry

    def __init__(
        self,
        bodies: Sequence["Multibody"],
        colliders: Sequence[Collider],
        meshes: Sequence[Array],
        old: "Layout | None",
        fits: Fits,
    ) -> None:
        same = old if old is not None and old.ensemble.bodies == bodies else None
        self.ensemble, self.colliders, self.meshes = (
            same.ensemble if same else Ensemble(bodies),
            list(colliders),
            list(meshes),
        )
        self.things: list[Thing] = [*bodies, *colliders]
        self.indices = {thing: index for index, thing in enumerate(self.things)}
        self.revisions = [collider.revision for collider in colliders]
        models, count = self.ensemble.models, len(bodies)
        records = np.zeros(len(self.things), BODY)
        records[:count] = self.ensemble.records
        records["parts"], records["is_taken"] = 1, True
        work = _lay_out_work(records[:count], models)
        links = _link_records(records[:count], models, len(colliders))
        self.link_names = [link.name for model in models for link in model.links]
        owned = [link.shapes for model in models for link in model.links]
        solids = same.geometry.solids if same else pack_solids([m for body in bodies for m in body.link_meshes()], fits)
        shapes = _shape_records(solids, links, [*map(len, owned), *[1] * len(colliders)])
        ends = offsets(np.bincount(shapes["body"], minlength=len(records)))
        records["shape"], records["shape_end"] = ends[:-1], ends[1:]
        _set_free_bodies(records[:count], self.ensemble, shapes[: len(solids.kinds)])

        jacobians = np.zeros(int((records["blocks"] * records["links"]).sum()), JACOBIAN)
        blocks, memory = np.zeros(int(records["blocks"].sum()), BLOCK), self.ensemble.gather()
        self.pool = Pool(records, np.zeros(len(records), SETTINGS), links, shapes, jacobians, blocks, memory, work)
        self._collider_meshes = ColliderMeshes(
            [(mesh, each.triangles) for mesh, each in zip(meshes, colliders, strict=True)]
        )
        spare = np.zeros((CHUNKS, arrays.MOST_CONTACTS), CONTACT)
        self.geometry = Geometry(solids, self._collider_meshes.packed, arrays.new_scratch(CHUNKS), spare)
        self._placed: list[tuple[Array | None, Array | None]] = [(None, None)] * len(colliders)
        self._jointed = [index for index, model in enumerate(models) if model.dof_count]
        self._by_script: list[frozenset[tuple[int, int]]] | None = None
        self._settings: list[tuple[float, ...]] = []

    def __getstate__(self) -> dict[str, Any]:
        """Views would become arrays of their own in a copy."""
        return {name: value for name, value in vars(self).items() if name not in ("setting_bits", "have_moved")}

    @cached_property
    def setting_bits(self) -> Array:
        """A row of int64 for each of the pool's settings."""
        return self.pool.settings.view(np.int64).reshape(len(self.things), -1)

    @cached_property
    def have_moved(self) -> Array:
        """Whether each rigid body moved in the last substep."""
        return self.pool.bodies["has_moved"][: len(self.ensemble.bodies)]

    def set_settings(self, rows: list[tuple[float, ...]]) -> None:
        """A row of `SETTINGS` for each thing."""
        if rows != self._settings:
            # Adding zero makes the bits of -0, which compares as equal, those of 0.
            self._settings, self.pool.settings.view(np.float64)[:] = rows, np.array([*chain.from_iterable(rows)]) + 0.0

    def has_moving_colliders(self) -> bool:
        return any(collider.moving for collider in self.colliders)

    def excluded_links(self) -> Array:
        """As `Filters` has them."""
        by_script = [self.ensemble.bodies[index].excluded_link_indices() for index in self._jointed]
        if by_script != self._by_script:
            keys = []
            for index, pairs in zip(self._jointed, by_script, strict=True):
                first = int(self.pool.bodies["link"][index])
                keys += [link_key(first + a, first + b) for a, b in pairs]
                keys += [
                    -link_key(first + a, first + b) for a, b in adjacent_links(self.ensemble.models[index]).tolist()
                ]
            self._by_script, self._excluded = by_script, np.array(sorted(keys), np.int64)
        return self._excluded

    def place_colliders(self, start: float, end: float) -> None:
        """Between two fractions of the world's step."""
        for index, collider in enumerate(self.colliders):
            before, after = collider.vertices_at(start), collider.vertices_at(end)
            if before is self._placed[index][0] and after is self._placed[index][1]:
                continue
            self._placed[index] = before, after
            self._collider_meshes.move(index, before, after)
            packed, from_end = self._collider_meshes.packed, index - len(self.colliders)
            shape = self.pool.shapes[from_end]
            shape["box"], self.pool.bodies["is_moving"][from_end] = packed.boxes[packed.roots[index]], collider.moving
            shape["travel"], shape["turn"] = (end - start) * collider.travel, (end - start) * collider.turn


def _lay_out_work(records: Array, models: Sequence[MultibodyModel]) -> Array:
    records["blocks"] = (records["velocities"] - records["fixed_dofs"] + 5) // 6
    records["block"], width = offsets(records["blocks"])[:-1], 6 * records["blocks"]
    predictions = np.array([prediction_length(*model.counts) for model in models], np.int64)
    before_table = predictions + records["velocities"] * width
    ends = offsets(before_table + ROWS_PER_DOF * records["dofs"] * (DIRECTION + width))
    records["work"], records["joint_table"] = ends[:-1], ends[:-1] + before_table
    return np.zeros(ends[-1])


def _link_records(records: Array, models: Sequence[MultibodyModel], colliders: int) -> Array:
    counts = np.concatenate([records["links"], np.ones(colliders, np.int64)])
    links, own = np.zeros(int(counts.sum()), LINK), slice(int(records["links"].sum()))
    links["body"] = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
    links["orientation"][:, 0], links["is_held"] = 1, True
    owners = records[["link", "blocks", "fixed_dofs"]][links["body"][own]]
    links["jacobian"][own] = offsets(owners["blocks"])[:-1]
    links["rigid_part"][own] = owners["link"] + np.concatenate([model.rigid_parts for model in models])
    kinds = np.concatenate([model.tree.kinds for model in models])
    links["is_held"][own] = (owners["fixed_dofs"] > 0) & (kinds[links["rigid_part"][own]] == ROOT)
    return links


def _shape_records(solids: arrays.Solids, links: Array, counts: Sequence[int]) -> Array:
    shapes, geometry = np.zeros(sum(counts), SHAPE), solids.geometry
    shapes["link"] = np.repeat(np.arange(len(links), dtype=np.int64), counts)
    shapes["body"], shapes["size"], shapes["safe_depth"] = links["body"][shapes["link"]], np.inf, np.inf
    own = shapes[: len(geometry)]
    own["size"], own["is_round"] = geometry[:, arrays.SIZE], solids.kinds <= arrays.CYLINDER
    own["radius"] = np.linalg.norm(geometry[:, arrays.CENTRE : arrays.CENTRE + 3], axis=1) + geometry[:, arrays.BOUND]
    most = np.where(solids.kinds == arrays.CONCAVE, _SAFE_IF_CONCAVE * own["size"], np.inf)
    shapes["margin_scale"] = 1.0
    own["margin_scale"][solids.kinds == arrays.CONCAVE] = _MARGIN_IF_CONCAVE
    own["pinch_depth"] = _SAFE_SHARE * geometry[:, arrays.THICKNESS]
    own["safe_depth"] = np.minimum(own["pinch_depth"], most)
    return shapes


def _set_free_bodies(records: Array, ensemble: Ensemble, shapes: Array) -> None:
    """How far each body may turn in a part, and the whitening of those that can be single."""
    # A turn of θ takes a point r θ² / 2 off its tangent, which must stay within a few safe depths.
    turns = np.full(len(records), _MOST_TURN)
    np.minimum.at(turns, shapes["body"], np.sqrt(8 * shapes["safe_depth"] / shapes["radius"]))
    records["largest_turn"] = np.where(records["dofs"] > 0, ANGLE_PER_SUBSTEP, np.maximum(turns, _LEAST_TURN))
    _, centres, inertias = unpack_inertials(ensemble.trees.inertials[records["link"]])
    free = np.flatnonzero((records["links"] == 1) & (records["fixed_dofs"] == 0) & ~centres.any(axis=1))
    records["whitening"][free] = np.linalg.inv(np.linalg.cholesky(inertias[free])).transpose(0, 2, 1).reshape(-1, 9)
