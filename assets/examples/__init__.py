"""Scripts that each build one example scene."""
