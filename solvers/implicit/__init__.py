"""One minimisation a substep for all the bodies that are solved implicitly, with their contacts."""
