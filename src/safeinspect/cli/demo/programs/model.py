"""A wrapper around a native handle that is still null."""

import ctypes


class Model:
    def __init__(self) -> None:
        self.handle = 0

    @property
    def size(self) -> int:
        # Not a foreign call, which Windows would turn into an exception.
        return ctypes.c_int.from_address(self.handle).value


def main() -> None:
    model = Model()
    print("handle:", model.handle)  # BREAK


if __name__ == "__main__":
    main()
