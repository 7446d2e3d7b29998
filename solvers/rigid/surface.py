"""A multibody's collision surface, as soft bodies, particles and fluids meet it."""

import itertools

import numpy as np

from ..contact.build_shape import contact_surface
from ..contact.shape import ContactShape
from ..core.checks import Array
from .configuration import LinkPoints
from .inertia import merged_mesh
from .model import MultibodyModel


def multibody_surface(model: MultibodyModel, *, touches: bool) -> tuple[ContactShape, LinkPoints]:
    """The contact shape, and its vertices as points on links."""
    parts = [(np.zeros((0, 3)), np.zeros((0, 3), np.int32), np.zeros((0, 3)), np.zeros(0, np.int64))]
    count, sizes = 0, []
    for index, link in enumerate(model.links):
        if touches and link.shapes:
            vertices, triangles = merged_mesh(link.shapes)
            sizes.append(float(np.ptp(vertices, axis=0).max()))
            vertices, triangles, inner = contact_surface(vertices, triangles, None)
            parts.append((vertices, triangles + count, inner, np.full(len(vertices), index, np.int64)))
            count += len(vertices)
    local, triangles, inner, links = map(np.concatenate, zip(*parts, strict=True))
    shape = ContactShape(
        triangles=triangles.astype(np.int32),
        control_points=(4 * links[:, None] + np.arange(4)).astype(np.int32),
        weights=_control_weights(local / model.size),
        inner_weights=_control_weights(inner / model.size),
        size=float(np.median(sizes)) if sizes else model.size,
        links=model.rigid_parts[links].astype(np.int32),
        ignored_links=adjacent_links(model),
    )
    return shape, LinkPoints(links, local)


def _control_weights(coordinates: Array) -> Array:
    return np.column_stack([1 - coordinates.sum(axis=1), coordinates])


def adjacent_links(model: MultibodyModel) -> Array:
    """Pairs of solid links that meet at a joint, or at a row of joints with nothing solid between them."""
    solid = {int(part) for part, link in zip(model.rigid_parts, model.links, strict=True) if link.shapes}
    hub_of: dict[int, int] = {}
    hubs: dict[int, list[int]] = {}
    for link in model.tree.order.tolist():
        if model.rigid_parts[link] != link:
            continue
        parent = int(model.rigid_parts[model.tree.parents[link]]) if link != model.root else None
        if parent is not None and parent not in solid:
            hub_of[link] = hub_of[parent]
        else:
            hub_of[link], hubs[link] = link, [] if parent is None else [parent]
        if link in solid:
            hubs[hub_of[link]].append(link)
    pairs = [pair for members in hubs.values() for pair in itertools.combinations(members, 2)]
    return np.array(pairs, np.int32).reshape(-1, 2)
