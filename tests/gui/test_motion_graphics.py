import pytest


def test_letters_and_instances_are_baked_retimed_and_kept_through_a_trial(in_window):
    notes = in_window("motion_graphics")
    lowest = notes.pop("lowest")
    assert lowest["1"] > lowest["4"] > lowest["12"] > -0.01
    assert notes.pop("pieces") == [4, 4] and notes.pop("notices") == []
    assert notes == dict.fromkeys(("offset", "slowed", "by a curve", "the trial differs", "the saved file plays"), True)


def test_tets_are_imported_with_their_axes_and_amount_works_after_the_bake(in_window):
    notes = in_window("imported_jiggle")
    assert notes["size"] == [1, 1, 2] and not notes["out of date"]
    assert 0.02 < notes["sag at 1"] < 0.105  # It falls to its Max Distance, and rebounds.
    assert [notes["sag at 0"], notes["sag at 2"]] == pytest.approx([0, 2 * notes["sag at 1"]], abs=1e-4)
