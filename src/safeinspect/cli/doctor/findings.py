"""What doctor found. `--json` prints these fields as they are."""

from __future__ import annotations

from dataclasses import dataclass, field

from safeinspect.cli.clients import Kind


@dataclass(frozen=True)
class Problem:
    what: str
    fix: str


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
    is_partial: bool = False  # safeinspect is at work, but this interpreter does not let it keep a look harmless.
    proof: str | None = None  # How the hostile member read.
    mode: str | None = None
    mode_reason: str | None = None
    loaded_from: str | None = None
    settings: dict[str, Setting] = field(default_factory=dict)
    capabilities: dict[str, str | None] = field(default_factory=dict)  # For each, why it is missing, if it is.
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
