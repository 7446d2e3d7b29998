"""SIMD on several particles side by side, each in a *quad* of four lanes."""
