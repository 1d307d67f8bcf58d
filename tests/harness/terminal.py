"""A program on a pseudo-terminal."""

import contextlib
import os
import re
import select
import struct
import subprocess
import sys

ESCAPES = re.compile(r"\x1b\[[0-9;?]*[ ]?[a-zA-Z]|\x1b[=>]|[\r\a]")


class Terminal:
    def __init__(self, arguments, folder, env, prompt, size=(0, 0)):
        import fcntl
        import termios

        self._prompt = prompt
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
        self.process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env={**os.environ, "TERM": "xterm", "PYTHON_BASIC_REPL": "1", "IPYTHONDIR": str(folder), **env},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.greeting = self.read_until(prompt)

    def read_until(self, pattern):
        """What is printed until the pattern is seen or the program ends."""
        received = b""
        while not re.search(pattern, text := ESCAPES.sub("", received.decode(errors="replace"))):
            assert select.select([self._master], [], [], 60)[0], f"no {pattern!r} in {text!r}"
            chunk = b""
            with contextlib.suppress(OSError):
                chunk = os.read(self._master, 1 << 16)
            if not chunk:
                break
            received += chunk
        return text

    def type(self, keys):
        os.write(self._master, keys.encode())

    def ask(self, command):
        """What a command prints, without its echo and the next prompt."""
        self.type(f"{command}\r")
        text = self.read_until(rf"(?s){re.escape(command)}\s*\n(.*\n)?{self._prompt}")
        return re.sub(self._prompt, "", text.partition("\n")[2]).strip()

    def finish(self):
        self.type("continue\r")
        self.read_until("never printed")
        return self.process.wait(60)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)


class Screen(Terminal):
    """A program that draws on the whole terminal."""

    def __init__(self, arguments, folder, env):
        import pyte

        rows, columns = 80, 200
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        super().__init__(arguments, folder, env, prompt="", size=(rows, columns))

    def wait_for(self, text):
        """The screen, once it has this text and has been still for a moment. Raises EOFError if the program ends."""
        while True:
            shown = "\n".join(self._screen.display)
            if not select.select([self._master], [], [], 0.5 if text in shown else 60)[0]:
                assert text in shown, shown
                return shown
            chunk = b""
            with contextlib.suppress(OSError):
                chunk = os.read(self._master, 1 << 16)
            if not chunk and text in shown:
                return shown
            if not chunk:
                raise EOFError(shown)
            self._stream.feed(chunk)
