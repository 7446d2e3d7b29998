def test_skeletonize_a_mesh_give_it_a_muscle_and_bake_it(in_window):
    assert in_window("soft_robots") == {"frames": 8, "has limbs": True}
