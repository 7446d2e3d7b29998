def test_fit_a_domain_bake_liquid_and_play_smoke(in_window):
    assert in_window("fluids") == {"the liquid fell": True, "smoke shows": True, "the box is back": True}
