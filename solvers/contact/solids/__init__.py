"""The narrow phase of rigid shapes: what each mesh is, and where two of them touch within a substep."""
