"""What an object can be in a simulation. `addon.ROLES` lists them."""
