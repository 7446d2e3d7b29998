from pliant.assets import EXAMPLES


def test_every_example_is_added_and_bakes(in_window, monkeypatch):
    monkeypatch.setenv("GUI_TIMEOUT", "2400")  # It compiles every solver.
    frames = in_window("tour")
    assert set(frames.values()) == {3} and len(frames) >= len(EXAMPLES) - 1  # Smoke needs OpenVDB.
