"""The liquid's run, with quadratic weights."""

from .. import liquid


def warm() -> None:
    liquid.warm("quadratic")
