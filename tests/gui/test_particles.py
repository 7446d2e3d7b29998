def test_switch_to_particles_and_bake(in_window):
    assert in_window("particles") == {"role": "mpm_body", "preset": "JELLY", "frames": 20, "shows points": True}
