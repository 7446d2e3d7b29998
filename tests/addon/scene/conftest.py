import bpy
import pytest


@pytest.fixture(autouse=True)
def no_handlers_left():
    """A test's frame handlers would outlive its scene until the next file is loaded."""
    lists = bpy.app.handlers.frame_change_pre, bpy.app.handlers.frame_change_post
    before = [list(handlers) for handlers in lists]
    yield
    for handlers, kept in zip(lists, before, strict=True):
        for handler in [
            each for each in handlers if each not in kept and not each.__module__.startswith("pliant.addon")
        ]:
            handlers.remove(handler)
