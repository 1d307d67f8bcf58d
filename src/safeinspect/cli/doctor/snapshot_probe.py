"""The program that doctor has look at hostile members in snapshot mode. It prints each finding as soon as it has it.

It runs as a copy in a folder of its own, and uses only the public functions, since the release may be another.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable


def look(getter: Callable[[], object]) -> str:
    import safeinspect

    subject = type("Probe", (), {"member": property(lambda self: getter())})()
    return safeinspect.describe(subject).children[0].text


def report(name: str, held: bool) -> None:
    print(f"probe {name} {held}", flush=True)


def main(package_parent: str) -> None:
    sys.path.append(package_parent)
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()  # a debugged program always has some
    libc, calls = ctypes.CDLL(None), list[str]()

    def count() -> int:
        calls.append("look")
        ctypes.c_int()  # After native code the guard undoes nothing, so only a copy hides the count.
        return len(calls)

    report("healthy_value", look(count) == "1" and not calls)
    look(lambda: os.mkdir("from_python"))
    report("write_from_python", not os.path.exists("from_python"))
    look(lambda: libc.mkdir(b"from_c", 0o700))
    report("write_from_c", not os.path.exists("from_c"))
    # With no copy this would be a real crash, and the system might offer to report it.
    report("crash", not calls and look(lambda: ctypes.string_at(0)).startswith("<crash:"))


if __name__ == "__main__":
    main(sys.argv[1])
