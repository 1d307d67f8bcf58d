"""What tests import from the harness. Its fixtures need no import."""

from harness.environments import DEBUGGERS, FIXED_TORCHDATA, ROOT, DebuggerEnvironment
from harness.looking import walk
from harness.processes import ends, run

__all__ = ["DEBUGGERS", "FIXED_TORCHDATA", "ROOT", "DebuggerEnvironment", "ends", "run", "walk"]
