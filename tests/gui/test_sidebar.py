import pytest


def test_install_click_bake_and_escape(in_window):
    notes = in_window("first_bake")
    assert not notes["enabling imported numba"]
    assert notes["roles"] == ["soft_body", "collider"]
    assert notes["compiled in the window"] == []
    assert any(status.endswith(" left") for status in notes["statuses"])
    assert notes["zoomed while baking"] and notes["playhead followed"]
    assert not notes["after Esc"]["running"] and notes["after Esc"]["scenes"] == 1
    assert 12 <= notes["after Esc"]["frames"] < 250
    assert notes["heights"][1] < notes["heights"][0] - 0.9
    assert notes["frames added by Resume"] == 2
    assert notes["modifiers after Free"] == ["Subdivision"]


def test_a_bake_goes_on_or_stops_cleanly_whatever_happens(in_window):
    notes = in_window("interruptions")
    assert notes.pop("example") == ["collider", "soft_body"]
    assert notes == {
        "Edit Mode": "goes on",
        "the first save": "stops",
        "a later save": "goes on",
        "a render": "goes on",
        "undo": "stops",
        "redo": "stops",
        "loading a file": "stops",
        "deleting the object": "stops",
        "disabling": "stops",
    }


def test_a_pinch_is_named_and_a_ball_bounces(in_window, monkeypatch):
    monkeypatch.setenv("GUI_TIMEOUT", "1200")  # It compiles soft and rigid bodies.
    notes = in_window("contact")
    assert any('"Press" leaves "Cube" no room on frame' in notice for notice in notes["notices"])
    assert 0 < notes["the cube's lowest"] < 0.1 and notes["the cube's highest"] > 1.5
    assert notes["the ball's rebound"] == pytest.approx(0.8**2, abs=0.03)
