"""Text that waits for a library's thread pool is made in the program, where the pool is. No other waiting text is."""

import pytest

pytestmark = [pytest.mark.linux, pytest.mark.debuggers("debugpy")]
IN_THE_PROGRAM = "are read in the program itself"


def test_a_folder_that_is_only_named_like_such_a_library(debug, tmp_path):
    folder = tmp_path / "reports" / "polars"
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text("""
import threading

class Report:
    lock = threading.Lock()
    lock.acquire()

    def __repr__(self):
        return str(self.lock.acquire())
""")
    client = debug("""
        from reports.polars import Report
        report = Report()
        print("done")  # BREAK
    """)
    assert "waits for a lock" in client.find("report").text
    assert client.finish() == 0
    assert IN_THE_PROGRAM not in client.output


@pytest.mark.heavy
def test_text_that_waits_for_polars(debug, generous_limits):
    client = debug("""
        import polars

        class Report:
            table = polars.LazyFrame({"a": [3, 1, 2]})

            def __repr__(self):
                return f"Report({self.table.group_by('a').len().collect().height})"

        repr(Report())
        report = Report()
        print("done")  # BREAK
    """)
    assert client.find("report").text.endswith("Report(3)")
    assert client.finish() == 0
    assert IN_THE_PROGRAM in client.output
