"""Where editors keep the scripts that start a program, which are therefore not part of the user's project."""

FOLDERS = frozenset(
    ("site-packages", "dist-packages", "debugpy", "pydev", "_pydevd_bundle", "_pydev_bundle", "vscode_pytest")
)
NAME_PREFIXES = ("pydevd", "pydevconsole", "_pydev", "_jb_", "ms-python.")
