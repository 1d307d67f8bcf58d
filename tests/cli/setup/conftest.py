import argparse
from typing import NamedTuple

import pytest

from safeinspect.cli import setup


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run_setup(capsys):
    """Run `safeinspect setup` with these arguments, in this process."""

    def run(*arguments):
        parser = argparse.ArgumentParser()
        setup.add_arguments(parser)
        status = setup.run(parser.parse_args([str(argument) for argument in arguments]))
        return Outcome(status, *capsys.readouterr())

    return run
