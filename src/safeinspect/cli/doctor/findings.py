"""What doctor found. `--json` prints these fields as they are."""

from __future__ import annotations

from dataclasses import dataclass, field

from safeinspect.cli.clients.debugger import Kind


@dataclass(frozen=True)
class Problem:
    what: str
    fix: str


class UnusableError(Exception):
    """No session can be tried."""

    def __init__(self, what: str, fix: str) -> None:
        super().__init__(what)
        self.problem = Problem(what, fix)


@dataclass(frozen=True)
class Setting:
    value: object
    source: str


@dataclass
class Check:
    """One debugger, and how its session went."""

    name: str
    kind: Kind
    folder: str
    editor: str | None = None  # "vscode" or "pycharm", for a copy that an editor bundles or one that stands in for it.
    configuration: str | None = None  # The editor's run configuration whose variables the session had.
    python: str | None = None  # The session's interpreter.
    counts: bool = True  # For the verdict: the project is started in this way, as far as its files tell.
    protected: bool = False
    proof: str | None = None  # How the hostile member read.
    mode: str | None = None
    mode_reason: str | None = None
    loaded_from: str | None = None
    settings: dict[str, Setting] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class SnapshotTrial:
    """How snapshot mode does in this interpreter, whether or not it is the mode in use."""

    held: dict[str, bool]  # By the name of the probe.
    messages: list[str]  # What safeinspect said that it cannot enforce.
    safe: bool
    advice: str | None  # Only where the mode is not the default.


@dataclass
class Report:
    python: str
    python_source: str | None = None  # How it was chosen.
    python_version: str | None = None
    protected: bool = False
    debuggers: list[Check] = field(default_factory=list)
    snapshot: SnapshotTrial | None = None
    problems: list[Problem] = field(default_factory=list)
