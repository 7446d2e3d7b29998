"""A liquid whose particles differ: colours that mix, and densities and viscosities that vary."""
