"""What every kernel is built from: the decorators and their cache, SIMD, small algebra and threading."""

from ..core import libraries

libraries.load()
