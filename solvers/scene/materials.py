"""What solids are made of. Materials are immutable: to change a body's, assign it a new one.

A material is a frozen dataclass below `Elastic`. Each parameter is one field, whose annotation carries its check.
"""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from inspect import get_annotations
from typing import Annotated, ClassVar

from ..core import checks
from ..core.errors import PliantError

ELASTIC_MODELS = ("stable_neohookean", "corotated", "neohookean")
MAX_POISSON = 0.4999
MOST_LINEAR_POISSON = 0.45 + 1e-7  # with room for the single precision of Blender's settings

Positive = Annotated[float, checks.positive]
NonNegative = Annotated[float, checks.non_negative]
Count = Annotated[int, checks.count]
Model = Annotated[str, partial(checks.choice, options=ELASTIC_MODELS)]
Compression = Annotated[float, partial(checks.number, least=0, most=0.9)]
FrictionAngle = Annotated[float, partial(checks.number, least=0, most=75)]


@dataclass(frozen=True)
class Elastic:
    """A solid that springs back, such as rubber, jelly or flesh. For FEM and MPM.

    It takes Young's modulus in Pa, Poisson's ratio and a density in kg/m³. `damping` and `stiffness_damping` are
    Rayleigh's coefficients. They act on deformation only, so neither slows a fall or a spin.
    """

    is_cohesive: ClassVar[bool] = True
    """Whether the material holds together, as against one that crumbles or flows."""

    young: Positive
    """Young's modulus, the stiffness, in Pa."""
    poisson: NonNegative
    """Poisson's ratio, from 0 to 0.4999. The higher it is, the better the material keeps its volume."""
    density: Positive
    """In kg/m³."""
    _: KW_ONLY
    model: Model = "stable_neohookean"
    """The elastic energy: "stable_neohookean", "corotated" or "neohookean". They agree at small strain."""
    damping: NonNegative = 0.0
    """Damping in proportion to mass, in 1/s. It stills slow wobbles most."""
    stiffness_damping: NonNegative = 0.0
    """Damping in proportion to stiffness, in s. It stills fast ripples most."""

    def __post_init__(self) -> None:
        # A subclass that gives a field another default keeps the checks of its bases.
        for base in reversed(type(self).__mro__):
            for name, annotation in get_annotations(base).items():
                for check in getattr(annotation, "__metadata__", ()):
                    object.__setattr__(self, name, check(getattr(self, name), f"{type(self).__name__}'s {name}"))
        if self.poisson > MAX_POISSON:
            raise PliantError(
                f"Poisson's ratio is {self.poisson:g}, and at 0.5 a solid is infinitely stiff in volume. "
                f"Use {MAX_POISSON} or less."
            )

    @property
    def shear_modulus(self) -> float:
        """Lamé's μ, in Pa."""
        return self.young / (2 * (1 + self.poisson))

    @property
    def lame_lambda(self) -> float:
        """Lamé's λ, in Pa."""
        return self.young * self.poisson / ((1 + self.poisson) * (1 - 2 * self.poisson))


@dataclass(frozen=True, kw_only=True)
class Muscle(Elastic):
    """An `Elastic` solid with `groups` sets of fibres that can be actuated. For FEM and MPM.

    An actuation of a adds a stress of about a · `young` along the fibres, so a positive one contracts them.
    """

    model: str = "neohookean"
    """The passive elastic energy: "stable_neohookean", "corotated" or "neohookean"."""
    groups: Count = 1
    """How many groups of fibres there are, each with its own actuation."""


@dataclass(frozen=True, kw_only=True)
class Plastic(Elastic):
    """A solid that is elastic up to `yield_stress` and keeps its dents past that, such as clay. For FEM and MPM."""

    young: float = 3e5
    """Young's modulus, the stiffness, in Pa."""
    poisson: float = 0.3
    """Poisson's ratio, from 0 to 0.4999."""
    density: float = 1000.0
    """In kg/m³."""
    yield_stress: Positive = 1e4
    """The von Mises stress past which it deforms for good, in Pa."""


@dataclass(frozen=True, kw_only=True)
class Snow(Elastic):
    """Snow, which packs or breaks past its critical strains, and hardens as it packs. For MPM.

    The model and its defaults are those of Stomakhin, Schroeder, Chai, Teran and Selle (2013).
    """

    is_cohesive: ClassVar[bool] = False

    young: float = 1.4e5
    """Young's modulus before any packing, in Pa."""
    poisson: float = 0.2
    """Poisson's ratio, from 0 to 0.4999."""
    density: float = 400.0
    """Before any packing, in kg/m³."""
    critical_compression: Compression = 0.025
    """The fraction of its length that it can be squeezed by before it packs, from 0 to 0.9."""
    critical_stretch: NonNegative = 0.0075
    """The fraction of its length that it can be stretched by before it breaks."""
    hardening: NonNegative = 10.0
    """Packed snow is e^(hardening · the fraction of its volume lost) times stiffer."""


@dataclass(frozen=True, kw_only=True)
class Sand(Elastic):
    """Grains that pile up and pour. For MPM.

    The yield surface is Drucker-Prager's, matched in plane strain to Mohr-Coulomb's `friction_angle` and `cohesion`.
    """

    is_cohesive: ClassVar[bool] = False

    young: float = 3.5e5
    """Young's modulus, the stiffness, in Pa."""
    poisson: float = 0.3
    """Poisson's ratio, from 0 to 0.4999."""
    density: float = 1600.0
    """Of the grains and the gaps between them together, in kg/m³."""
    friction_angle: FrictionAngle = 35.0
    """The angle of internal friction in degrees, from 0 to 75. The higher it is, the steeper a pile stands."""
    cohesion: NonNegative = 0.0
    """The shear stress that it bears under no pressure, in Pa. Dry sand has none."""
    packing_pressure: NonNegative = 0.0
    """The pressure past which it packs for good, as powder does, in Pa. That rises with the cube of its density. At 0
    it never packs."""


@dataclass(frozen=True, kw_only=True)
class Goo(Elastic):
    """A thick fluid or paste, which flows once its stress passes `yield_stress`, as a Bingham fluid does. For MPM."""

    is_cohesive: ClassVar[bool] = False

    young: float = 5e4
    """Young's modulus, the stiffness against sudden loads, in Pa."""
    poisson: float = 0.4
    """Poisson's ratio, from 0 to 0.4999."""
    density: float = 1000.0
    """In kg/m³."""
    viscosity: NonNegative = 10.0
    """The dynamic viscosity while it flows, in Pa·s."""
    yield_stress: NonNegative = 0.0
    """The von Mises stress below which it keeps its shape, in Pa. At 0 it always flows."""
    tearing_stress: NonNegative = 0.0
    """The pull along one axis past which it tears, in Pa. Below `yield_stress` it breaks off short, and above it draws
    out first. At 0 it tears only when stretched by a tenth of its volume."""
