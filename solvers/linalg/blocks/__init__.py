"""The serial kernels of `block_cholesky`: `symbolic.analyse`, `numeric.factorise` and `substitution.solve`."""
