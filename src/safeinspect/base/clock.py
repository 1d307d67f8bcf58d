"""A clock that keeps running in a test that has frozen time."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import partial

# freezegun replaces the function in every module that holds it, but does not look inside a partial.
monotonic: Callable[[], float] = partial(getattr(sys.modules.get("freezegun.api"), "real_monotonic", time.monotonic))
