"""Log records, warnings and printed lines. They belong to the world, as do the flags that keep them from repeating."""

import contextlib
import functools
import io
import logging
import sys  # noqa: F401 (for the statements)
import traceback  # noqa: F401 (for the statements)
import warnings

from worlds import BaseWorld

STATEMENTS = """
w.log.warning('plain')
w.log.warning('%s', w)
w.log.debug('below the level')
w.log.setLevel(logging.DEBUG); w.log.debug('now above the level')
w.once(w.log.warning)
w.once(print)
w.once(warnings.warn)
w.once(sys.stderr.write)
w.once_then_note(w.log.warning)
w.once_then_note(print)
w.once_then_note(warnings.warn)
w.configuration
w.memoised_warning('memoised')
w.deduplicated.warning('repeated')
warnings.warn('once for each place')
warnings.warn('each time', RuntimeWarning)
warnings.warn('ignored', DeprecationWarning)
print('first'); w.count += 1; print('second')
print(w, file=sys.stderr, flush=True)
sys.stdout.buffer.write(b'bytes')
traceback.print_exception(KeyError, KeyError('reported'), None)
"""


class Recorder(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        self.lines.append(record.getMessage())


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        self.has_reported, self.seen = False, set()
        self.recorder, self.log_file = Recorder(), io.StringIO()
        self.log, self.deduplicated = logging.Logger("world", logging.INFO), logging.Logger("deduplicated")
        self.log.addHandler(self.recorder)
        self.deduplicated.addHandler(logging.StreamHandler(self.log_file))
        self.deduplicated.addFilter(self.is_new)
        self.memoised_warning = functools.cache(self.log.warning)
        enter = self.cleanup.enter_context
        self.stdout = enter(contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")))
        self.stderr = enter(contextlib.redirect_stderr(io.StringIO()))
        self.warnings = enter(warnings.catch_warnings(record=True))
        warnings.simplefilter("default")
        warnings.simplefilter("always", RuntimeWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        self.warn_from_one_place()

    def __str__(self):
        self.count += 1000
        return "world"

    def once(self, report):
        if not self.has_reported:
            self.has_reported = True
            report("only once")

    def once_then_note(self, report):
        if not self.has_reported:
            report("only once")
            self.has_reported = True

    @functools.cached_property
    def configuration(self):
        self.log.warning("using the defaults")
        return {}

    def is_new(self, record):
        is_new = record.msg not in self.seen
        self.seen.add(record.msg)
        return is_new

    def warn_from_one_place(self):
        warnings.warn("shown again only if the filters have changed", stacklevel=1)

    def observe(self):
        self.warn_from_one_place()
        self.stdout.flush()
        return {
            **super().observe(),
            "flags": (self.has_reported, sorted(self.seen), "configuration" in vars(self), self.log.level),
            "logged": (self.recorder.lines, self.log_file.getvalue()),
            "warned": [str(warning.message) for warning in self.warnings],
            "printed": (self.stdout.buffer.getvalue(), self.stderr.getvalue()),
        }
