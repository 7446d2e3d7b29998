def test_fit_a_domain_bake_liquid_and_play_smoke(in_window):
    assert in_window("fluids") == {"the liquid fell": True, "smoke shows": True, "the box is back": True}


def test_bake_free_and_play_open_water_with_whitewater_and_colour(in_window):
    both, neither = {"red": True, "whitewater": True}, {"red": False, "whitewater": False}
    assert in_window("sea") == {"baked": both, "freed": neither, "live": both, "stopped": neither}
