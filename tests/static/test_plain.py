"""Which values of other libraries are shown with no protection."""

import pytest

pytestmark = pytest.mark.libraries

PRELUDE = """
import ctypes, datetime, pathlib, numpy, pandas, safeinspect
from safeinspect.static.plain import PlainValues
class Spy:
    def __repr__(self):
        raise SystemExit
Zone = type("Zone", (datetime.tzinfo,), {"utcoffset": lambda *_: datetime.timedelta(), "dst": lambda *_: None})
Table, foreign = pandas.DataFrame, numpy.frombuffer(bytearray(32))
def noted(table):
    table.attrs["source"] = Spy()
    return table
"""
PLAIN = [
    *("datetime.datetime.now(datetime.timezone.utc)", "pathlib.Path('a')", "numpy.ones((2000, 2000)).T"),
    "Table({'n': range(10**5), 's': 'text', 'o': None, 't': pandas.Timestamp(0), 'f': 1.5})",
    *(
        "pandas.Series([1, pandas.NA], name='s')",
        "Table(numpy.ones((3, 2)), pandas.date_range('2020', periods=3))",
    ),
]
NOT_PLAIN = [
    *("datetime.time(tzinfo=Zone())", "foreign", "numpy.array([Spy()])", "numpy.ones((6,) * 6)"),
    *("Table({'a': [1] * 999 + [Spy()]})", "Table({Spy(): [1]})", "Table({'a': [1]}, [Spy()])", "noted(Table())"),
    *("Table({'a': foreign}, copy=False)", "Table(numpy.ones((1, 5000)))", "Table.__new__(Table)"),
    *("pandas.Series([1], name=Spy())", "Table(index=pandas.RangeIndex(1, name=Spy()))", "type('Own', (Table,), {})()"),
    "pandas.Series(pandas.date_range('2020', periods=2, tz='UTC'))",
]


def test_values(run_python):
    source = f"{PRELUDE}\nprint([each for each in {PLAIN + NOT_PLAIN} if eval(each) in PlainValues()])"
    result = run_python(source)
    assert result.stdout.strip() == str(PLAIN), result.stderr


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("numpy.set_printoptions(threshold=10**9)", "numpy.ones(10**5)"),
        ("numpy.set_printoptions(formatter={'float': repr})", "numpy.ones(1)"),
        ("datetime.date = type('date', (datetime.date,), {})", "datetime.date(2020, 1, 2)"),
        ("pandas.set_option('display.max_rows', None)", "Table({'a': [1]})"),
        ("pandas.set_option('display.float_format', repr)", "Table({'a': [1.5]})"),
    ],
)
def test_changes_that_make_the_text_long_or_the_programs(run_python, option, value):
    result = run_python(f"{PRELUDE}\nprint({value} in PlainValues())\n{option}\nprint({value} in PlainValues())")
    assert result.stdout.split() == ["True", "False"], result.stderr
