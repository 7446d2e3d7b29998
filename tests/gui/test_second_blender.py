from pathlib import Path


def test_a_second_blender_bakes_and_leaves_no_orphan(in_window, with_no_window):
    notes = in_window("background")
    assert "Simulating with 1 of" in notes["self-test"] and "Passed" in notes["self-test"]
    assert "is missing" not in notes["self-test"]
    assert notes["frames"] == 8 and notes["frozen"] and notes["deleted"]
    assert notes["events"] == {
        "Edit Mode": "goes on",
        "a render": "goes on",
        "deleting the object": "goes on",
        "undoing an edit": "goes on",
        "Esc": "stops",
        "undoing the bake": "stops",
        "loading a file": "stops",
        "disabling": "stops",
    }
    assert not Path(f"/proc/{notes['last process']}").exists()

    job = with_no_window("-c", "pliant", "bake", notes["file"], "--threads", "1")
    assert job.returncode == 0 and "100% Frame 8 of 8" in job.stdout, job.stdout + job.stderr
    assert with_no_window("-c", "pliant", "bake", "absent.blend").returncode == 1
    assert with_no_window("-c", "pliant", "bake").returncode == 2
