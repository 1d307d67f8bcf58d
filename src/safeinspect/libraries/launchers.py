"""Where editors keep the scripts that start a program, which are therefore not part of the user's project."""

FOLDERS = frozenset(("site-packages", "dist-packages", "_pydevd_bundle", "_pydev_bundle", "vscode_pytest"))
# A user may well have a folder with one of these names, so it is an editor's only if it also holds this file.
FOLDERS_WITH_FILES = {"debugpy": "public_api.py", "pydev": "pydevd.py"}
NAME_PREFIXES = ("pydevd", "pydevconsole", "_pydev", "_jb_", "ms-python.")
