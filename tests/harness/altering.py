"""Copies of a debugger whose source has been changed, as a new release's might be."""

import os
import re
import shutil

_NOT_NEEDED = shutil.ignore_patterns(
    "*.so", "*.pyd", "*.c", "*.pyx", "*.dist-info", "*.pth", "pydevd_attach_to_process"
)


def altered_copy(debugger, folder, pattern, replacement):
    """Replace a regular expression in the text and the names of all its files. The copy has no compiled speed-ups."""
    shutil.copytree(debugger.folder, folder, ignore=_NOT_NEEDED, copy_function=_link)
    changed = 0
    for path in list(folder.rglob("*.py")):
        source, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"))
        renamed = path.with_name(re.sub(pattern, replacement, path.name))
        if count or renamed != path:
            path.unlink()
            renamed.write_text(source, encoding="utf-8")
            changed += 1
    assert changed, f"the debugger has no {pattern}"
    return folder


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
