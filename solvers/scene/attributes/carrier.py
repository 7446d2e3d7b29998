"""What liquids and particle bodies offer their users of attributes."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks
from ...core.checks import Array, Checked
from ...core.errors import PliantError
from ...core.protocol import ParticleBody
from .table import AttributeTable
from .values import AGE, COLOR, MEASURED, PHYSICAL, SOURCE, SPEED, VORTICITY, checked_attributes, checked_name

if TYPE_CHECKING:
    from ...geometry.surfacing.particle_surface import ParticleSurface


def _mixable_names(names: Any, what: str) -> tuple[str, ...]:
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    clean = tuple(dict.fromkeys(checked_name(name, what) for name in listed))
    if fixed := [name for name in clean if name in (SOURCE, *MEASURED, *PHYSICAL)]:
        raise PliantError(f"{what} include {fixed[0]!r}, which cannot mix. Leave it out.")
    return clean


class AttributeCarrier(ParticleBody):
    """A body whose particles carry attributes."""

    _attribute_table: AttributeTable
    mixing = Checked(checks.non_negative)
    """In 1/s, how fast a particle takes on its neighbours' colour. The default is 2 for liquid, and else 0.

    What one particle gains its neighbours lose, so the mean stays as it is.
    """
    mixed_attributes = Checked(_mixable_names)
    """The names of the attributes that `mixing` acts on. The default is ("color",)."""

    def _begin_attributes(self, table: AttributeTable, *, mixing: float) -> None:
        self._attribute_table, self.mixing, self.mixed_attributes = table, mixing, (COLOR,)

    @property
    def attribute_names(self) -> tuple[str, ...]:
        """Those that its sources or `set_attribute` have given it."""
        return tuple(self._attribute_table.columns)

    def set_default_color(self, color: ArrayLike) -> None:
        """The (3,) colour, in place of white, of the particles that are given none from now on."""
        self._attribute_table.default_color = checks.vector(color, f"{self.name}'s default colour")

    def attribute(self, name: str) -> Array:
        """A copy of an attribute, (n,) or (n, k), in the order of `positions`.

        Besides those that were given there are "age" in s, "speed" in m/s, the (n, 3) "vorticity" in 1/s, and "source",
        a whole number. A particle whose source gave it no "color" is white, and it has zero for any other name.
        """
        table = self._attribute_table
        if checked_name(name, self.name) in (AGE, SOURCE):
            return table.ages() if name == AGE else table.sources()
        if name == SPEED:
            return np.linalg.norm(self.sample_velocities(), axis=1)
        stored, ranks = self.stored_attribute(name), self._birth_ranks()
        result = np.empty(stored.shape)
        result[slice(None) if ranks is None else ranks] = stored
        return result

    def surface_attribute(self, name: str) -> Array:
        """An attribute at the vertices of `surface()`, blended from the particles there. "source" is the nearest's."""
        if checked_name(name, self.name) == SPEED:
            return np.linalg.norm(self._surface_with({}).velocities, axis=1)
        stored = self.stored_attribute(name)
        carried = {"nearest": {name: stored}} if name == SOURCE else {"blended": {name: stored.astype(np.float32)}}
        return self._surface_with(carried).values[name]

    def stored_attribute(self, name: str) -> Array:
        """`attribute`, but for "speed", in the order of storage. It must not be changed."""
        table, ranks = self._attribute_table, self._birth_ranks()
        if name in (AGE, SOURCE):
            return self.attribute(name) if ranks is None else self.attribute(name)[ranks]
        if name == VORTICITY:
            return self._vorticity()
        if name not in table.columns:
            known = ", ".join(map(repr, (*table.columns, SOURCE, *MEASURED)))
            raise PliantError(f"{self.name} has no attribute {name!r}. Give it to a source, or choose from {known}.")
        return table.columns[name]

    def set_attribute(self, name: str, values: ArrayLike) -> None:
        """Give the n particles an attribute, new or not: one value for all, or n in the order of `positions`."""
        table, ranks = self._attribute_table, self._birth_ranks()
        if checked_name(name, self.name) == SOURCE:
            raise PliantError(f"{self.name}'s particles keep their 'source'. Give it when they are added.")
        given = checked_attributes({name: values}, self.name, len(table)).values
        self._declare_attributes(given, self.name)
        table.columns[name][:] = given[name] if ranks is None or len(given[name]) == 1 else given[name][ranks]

    def _declare_attributes(self, values: dict[str, Array], owner: str) -> None:
        self._attribute_table.declare(values, owner)

    def mixing_columns(self) -> dict[str, Array]:
        """(n, k) views of the attributes that mix, for its solver to change."""
        columns = self._attribute_table.columns if self.mixing and len(self._attribute_table) else {}
        return {
            name: columns[name].reshape(len(columns[name]), -1) for name in self.mixed_attributes if name in columns
        }

    def mixed_share(self, dt: float) -> float:
        """How far toward its neighbours' mean a value goes in `dt` seconds, from 0 to 1."""
        return -math.expm1(-self.mixing * dt)

    def _birth_ranks(self) -> Array | None:
        """Each stored particle's place in the order of `positions`, or None if they are stored in that order."""
        return None

    @abstractmethod
    def _surface_with(self, carried: dict[str, dict[str, Array]]) -> "ParticleSurface":
        """`surface`, with these values of `surfacing`."""

    @abstractmethod
    def _vorticity(self) -> Array:
        """(n, 3) in 1/s, in the order of storage."""
