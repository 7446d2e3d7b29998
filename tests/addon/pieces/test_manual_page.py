import re
from pathlib import Path

import bpy
import numpy as np
import pliant

PAGE = Path(__file__).resolve().parents[3] / "docs" / "many-bodies.md"


def test_the_snippet_throws_one_letter(seen):
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    moves = (seen(names["text"], 4) - seen(names["text"], 1))[:, 0]
    assert np.unique(moves.round(3)).tolist() == [-0.125, 0]


def test_the_example_rains_a_hundred_copies_of_five_shapes():
    pliant.add_example("jelly_rain")
    rain = bpy.data.objects["Rain"]
    with pliant.simulate() as sim:
        sim.step(4)
        assert (len(sim[rain]), len({id(body.mesh.tets) for body in sim[rain]})) == (7, 5)
        assert (rain.pliant.soft_body.cache_pieces, rain.pliant.soft_body.target_tets) == (100, 400)
        assert sim.world.notices == []
