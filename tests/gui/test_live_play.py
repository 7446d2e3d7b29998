import pytest


def test_drag_keys_menu_and_record(in_window):
    notes = in_window("live_play")
    assert notes.pop("pixels from the mouse") < 0.2 * notes.pop("pixels dragged")
    assert notes.pop("after R") == pytest.approx([1, 0, 0, 0.5], abs=1e-4)
    assert notes.pop("lowest while the floor is being moved") > 0.19
    assert notes.pop("the floor's keys") == pytest.approx([0, 0.2])
    assert notes == {
        "active": "Cube",
        "zoomed and orbited": True,
        "frames while paused": 0,
        "frames in a step": 1,
        "the menu took the Esc": True,
        "a click beside the body selects": "Plane",
        "recorded": True,
        "shading for STRESS": "MATERIAL",
        "shading for NONE": "SOLID",
        "after Esc": [True, True, 1],
    }
