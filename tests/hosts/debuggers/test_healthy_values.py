"""Healthy values read exactly as they do in the stock debugger."""

import re

import pytest

from harness.comparing import EVERYDAY, differences, look, shown

TABLES = """
import numpy, pandas
def main():
    subject = numpy.arange(12.0).reshape(3, 4)
    table = pandas.DataFrame({"city": ["Oslo", "Lima"], "size": [1, 2]})
    mixed = [subject, numpy.float32(1.5)]
    print("done")  # BREAK
main()
"""
PATH_SLOT = r"\(\('path', '_(cached_cparts|hash|pparts|str|\w+_cached)'"
# Sets are in the same order, and the limits are the shipped ones.
AS_SHIPPED = {"PYTHONHASHSEED": "0", "SAFEINSPECT_TIMEOUT": None, "SAFEINSPECT_REQUEST_TIMEOUT": None}
OUR_IMPORTS = ("_", "safeinspect", "pydevd")
EXPRESSIONS = (
    *(
        "subject",
        "subject.mirrored.x",
        "nested['rows'][0]",
        "scalars[-2]",
        "scalars[1:3]",
        "scalars[1]",
        "scalars[1.0]",
        "subject.x + 1",
    ),
    *("subject.broken", "subject.nothing", "nothing", "scalars[99]", "1 +", "len(scalars)", "slotted.__private"),
    *("scalars[nothing:]", "subject.broken[1:]", "scalars[-subject.x :: 2]", "nested[1, 2]", "subject[1:]"),
)


def test_everyday_values(debug, debugger, mode):
    """Names, types, text, order, groups and the expression for editing, three levels down."""
    stock, protected = (debug(EVERYDAY, protected=on, env=AS_SHIPPED) for on in (False, True))
    expected, found = look(stock, 2), look(protected, 2)
    if debugger.name == "imitation":
        # In the order of definition, the slots come after the getters that fill them.
        expected, found = ([row for row in rows if not re.match(PATH_SLOT, row)] for rows in (expected, found))
    assert len(expected) > 200
    assert differences(found, expected) == []
    assert "safeinspect" not in protected.output


def test_a_value_under_the_name_of_a_method(debug, mode):
    """PyCharm lists no methods, so their names are left out early. That must not cost any other row."""
    program = """
        class Job:
            def size(self): pass
            def start(self): pass

        class Answering(Job):
            def __getattribute__(self, name):
                return 7 if name == "size" else super().__getattribute__(name)

        class Registry(type):
            def size(cls): pass

        def main():
            only_methods, shadowed, answering, registered = Job(), Job(), Answering(), Registry("Task", (), {"size": 7})
            shadowed.size = 7
            print("done")  # BREAK

        main()
    """
    stock, protected = (debug(program, protected=on) for on in (False, True))
    for name in ("only_methods", "shadowed", "answering", "registered"):
        expected, found = (client.children(client.evaluate(name)).names for client in (stock, protected))
        assert found == expected
        assert "size" in found or name == "only_methods"


def test_a_slot_that_a_getter_fills(debug, debugger, mode):
    """It has the value and the children that the debugger alone shows, and stays empty in the program."""
    client = debug("""
        class Route:
            __slots__ = ("_stops_cached", "_total_cached")
            @property
            def _stops(self):
                self._stops_cached = "north south".split()
                return self._stops_cached
            @property
            def _total(self):
                self._total_cached = 7
                return 7
        route = Route()
        print("filled", hasattr(route, "_stops_cached"))  # BREAK
    """)
    assert "['north', 'south']" in client.find("route", "_stops_cached").text
    assert "south" in client.find("route", "_stops_cached", "1").text
    assert client.find("route", "_total_cached").text.endswith("7")
    assert client.finish() == 0
    assert "filled False" in client.stdout


def test_expressions(debug, mode):
    """Hover, watch and the console, with their errors."""
    stock, protected = (debug(EVERYDAY, protected=on) for on in (False, True))
    for context in ("hover", "watch"):
        expected, found = (
            shown({source: client.evaluate(source, context) for source in EXPRESSIONS}) for client in (stock, protected)
        )
        assert found == expected
    for source in ("subject", "None", "value = 3", "value", "long_text"):
        assert protected.evaluate(source, "repl").text == stock.evaluate(source, "repl").text
    assert protected.completions("subject.mi") == stock.completions("subject.mi") == ["mirrored"]


@pytest.mark.libraries
def test_arrays_and_tables(debug, mode):
    """The debuggers' numpy and pandas plugins still make the rows."""
    stock, protected = (debug(TABLES, protected=on, env=AS_SHIPPED) for on in (False, True))
    expected = look(stock, 1)
    assert len(expected) > 30
    assert differences(look(protected, 1), expected) == []


@pytest.mark.debuggers("debugpy", "pydevd")
def test_a_bound_method_in_another_frame_is_not_taken_for_its_object(debug, debugger, mode):
    """It is first seen when a copy has already been made."""
    client = debug(
        """
        class Job:
            def __repr__(self):
                return "Job()".expandtabs()
            def run(self):
                print("done")  # BREAK
        def main():
            job = Job()
            callback = job.run
            callback()
        main()
    """,
        options={"variablePresentation": {"all": "inline"}} if debugger.kind == "debugpy" else (),
    )
    assert client.find("self").text.endswith("Job()")
    client.select_frame(1)
    assert client.find("callback").text.endswith("<bound method Job.run of Job()>")


def test_objects_are_freed_as_soon_as_without_a_look(debug, mode):
    """An empty slot and a raising member each give an exception that holds the object."""
    client = debug("""
        import gc, weakref

        class Basket:
            __slots__ = ("empty", "_empty", "__weakref__")
            discount = property(lambda self: self.voucher)
            parent = property(lambda self: self.parent)

            def __repr__(self):
                return "Basket()"

        def work():
            basket = Basket()
            return weakref.ref(basket)  # BREAK

        gc.disable()
        print("freed", work()() is None)
    """)
    assert "parent" in [row.name for row in client.expand("basket")]
    assert client.evaluate("basket.discount", "hover").failed
    assert client.finish() == 0
    assert "freed True" in client.stdout


@pytest.mark.usefixtures("generous_limits")
@pytest.mark.parametrize("action", ["error", "always"])
def test_a_deprecated_member_is_read_in_silence(debug, mode, action):
    """The debuggers ignore its warning. At the second stop a copy has been made before any request."""
    client = debug(
        f"""
        import warnings

        def deprecated(self):
            warnings.warn("use length", DeprecationWarning)
            return 3

        class Shelf:
            size = property(deprecated)

            def __repr__(self):
                return "Shelf()".expandtabs()

        class Ruled:
            size = property(deprecated)

        def work():
            shelf, ruled = Shelf(), Ruled()
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter({action!r})
                for _ in range(2):
                    filters = list(warnings.filters)  # BREAK
                print("caught", len(caught), warnings.filters == filters, filters[0][0])

        work()
        """,
        env={"SAFEINSPECT_LIVE": "*.Ruled.size"},
    )
    for move_on in (client.resume_to_stop, client.finish):
        assert [client.find(name, "size").text.removeprefix("int: ") for name in ("shelf", "ruled")] == ["3", "3"]
        move_on()
    assert f"caught 0 True {action}" in client.stdout


def test_the_program_imports_what_it_would_without_us(debug, mode, write):
    """A standard module that only we had loaded would be given to a program that has a file of the same name."""
    # We import `ctypes` before debugpy does, and only PyCharm on Python 3.15 starts without `typing`.
    for name in ("ctypes", "mmap", "resource", "typing"):
        write("", f"{name}.py")
    source = """
        import sys
        import ctypes, mmap, resource, typing
        class Report:
            def __repr__(self):
                return f"Report({sorted([1])})"
        report = Report()
        print("files:", ctypes, mmap, resource, typing)  # BREAK
        print("names:", *{name.split(".")[0] for name in sys.modules}.difference(sys.builtin_module_names))
    """
    files, names = [], []
    for protected in (False, True):
        client = debug(source, protected=protected)
        assert client.find("report").text.endswith("Report([1])")
        assert client.finish() == 0
        files.append(re.findall(r"files: (.*)", client.output))
        names.append(set(re.findall(r"names: (.*)", client.output)[0].split()))
    assert files[1] == files[0] != []
    assert {name for name in names[1] - names[0] if not name.startswith(OUR_IMPORTS)} == set()
