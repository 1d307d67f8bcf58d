"""Run by noxfile.py: let the interpreter named on the command line import this one's libraries, after its own."""

import subprocess
import sys
import sysconfig
from pathlib import Path

if __name__ == "__main__":
    question = "import sysconfig; print(sysconfig.get_path('purelib'))"
    borrower = subprocess.check_output([sys.argv[1], "-c", question], text=True).strip()
    Path(borrower, "test-libraries.pth").write_text(sysconfig.get_path("purelib") + "\n")
