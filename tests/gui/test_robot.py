def test_import_a_urdf_bake_it_and_key_it(in_window):
    assert in_window("robot") == {"out of date": False, "angle": -0.5, "the cube fell": True}
