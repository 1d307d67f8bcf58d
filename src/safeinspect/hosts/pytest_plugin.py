"""The pytest plugin. Every pytest run imports this file, so until it is switched on it imports nothing new."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pytest

_HELP = "show placeholders for values that would crash, hang or change the run when a failure is reported"


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("safeinspect")
    group.addoption("--safeinspect", action="store_true", default=None, help=_HELP)
    group.addoption(
        "--no-safeinspect", action="store_false", dest="safeinspect", default=None, help="overrule the ini setting"
    )
    parser.addini("safeinspect", _HELP, type="bool", default=False)


def pytest_configure(config: "pytest.Config") -> None:
    wanted = config.getoption("safeinspect")
    if wanted is None:
        from pytest import UsageError

        try:
            wanted = config.getini("safeinspect")
        except (TypeError, ValueError, UsageError) as error:
            raise UsageError(f"the ini setting safeinspect must be true or false: {error}") from None
    if wanted:
        from safeinspect.hosts.pytest_reports import activate

        activate(config)
