"""A row shows what the program has now, whatever else the debugger has been asked meanwhile."""

import contextlib
import sqlite3

import pytest

from harness.counting import COUNTING


@pytest.mark.debuggers("debugpy")
def test_a_watch_does_not_see_what_another_has_used_up(debug, mode, generous_limits):
    client = debug("""
        def scaled(source, *more, by):
            for each in (*source, *more):
                yield each * by

        def main():
            prices, stack = (price for price in (10, 20, 30)), [1, 2, 3]
            doubled, rest = scaled(prices, 1, by=2), iter(stack)
            print(next(rest), sum(doubled), len(stack))  # BREAK

        main()
    """)
    watches = {"list(prices)": "[10, 20, 30]", "sum(prices)": "60", "max(doubled)": "60", "min(doubled)": "2"}
    watches |= {"next(rest)": "1", "list(rest)": "[1, 2, 3]", "stack.pop()": "3", "len(stack)": "3"}
    assert {each: client.evaluate(each, "watch").text for each in watches} == watches
    assert client.finish() == 0
    assert "1 122 3" in client.stdout


def test_a_getter_gives_the_same_at_each_request(debug, mode, generous_limits):
    client = debug("""
        class Tickets:
            def __init__(self):
                self.waiting = [1, 2, 3]

            next = property(lambda self: self.waiting.pop(0))

        tickets = Tickets()
        print("first", tickets.next)  # BREAK
    """)
    shown = [client.find("tickets", "next"), client.evaluate("tickets.next"), client.find("tickets", "next")]
    assert [row.text[-1] for row in shown] == ["1", "1", "1"]
    assert client.finish() == 0
    assert "first 1" in client.stdout


def test_a_getter_does_not_see_what_a_siblings_text_has_loaded(debug, mode, generous_limits):
    client = debug("""
        class Rows:
            def __init__(self, loaded, load):
                self.loaded, self.load = loaded, load

            def __len__(self):
                return len(self.loaded)

            def __repr__(self):
                if not self.loaded:
                    self.load(self)
                return f"Rows({len(self.loaded)})"

        class Report:
            def __init__(self, rows):
                self.rows = rows

            total = property(lambda self: sum(1 for _ in self.rows.loaded))

        extended = Report(Rows([], lambda rows: rows.loaded.extend("abc")))
        updated = Report(Rows({}, lambda rows: rows.loaded.update(a=1, b=2, c=3)))
        replaced = Report(Rows((), lambda rows: vars(rows).update(loaded="abc")))
        pass  # BREAK
    """)
    for name in ("extended", "updated", "replaced"):
        rows = client.expand(name)
        assert rows["rows"].text.endswith("Rows(3)")
        assert rows["total"].text.endswith("0")


LOADED_BY_ITS_TEXT = """
import ctypes, os, time

LOADED, INNERMOST = [], []

class Rows:
    def __init__(self):
        self.nested = INNERMOST
        for _ in range(40):
            self.nested = [self.nested]

    def __repr__(self):
        LOADED.extend([1])
        INNERMOST.extend([1])
        return "Rows()"
"""


@pytest.mark.linux
@pytest.mark.parametrize("kind", ["ROWS", "property(lambda self: [ROWS].pop())"], ids=["stored", "computed"])
@pytest.mark.parametrize(
    ("sibling", "placeholder"),
    [
        ("[7].pop()", "7"),
        ("open('log'.expandtabs(), 'w')", "<not evaluated"),
        ("ctypes.string_at(1)", "<crash"),
        ("spin()", "<timeout"),
    ],
    ids=["healthy", "refused", "crashing", "hanging"],
)
def test_a_getter_does_not_see_a_siblings_text_wherever_that_writes(debug, kind, sibling, placeholder):
    """The second getter ends the copy in three of the cases, and the others then start again in a fresh one."""
    program = f"""{LOADED_BY_ITS_TEXT}
def spin():
    while True:
        pass

ROWS = Rows()

class Report:
    a_rows = {kind}
    b_sibling = property(lambda self: {sibling})
    c_rows = {kind}
    d_loaded = property(lambda self: sum(LOADED) + sum(INNERMOST))

reports = Report()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "2", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    rows = client.children(client.evaluate("reports"))
    assert [rows[name].text[-6:] for name in ("a_rows", "c_rows")] == ["Rows()"] * 2
    assert placeholder in rows["b_sibling"].text
    assert rows["d_loaded"].text.endswith("0")


@pytest.mark.linux
def test_texts_that_wait_for_slow_getters_are_not_lost_when_the_request_runs_out_of_time(debug):
    program = f"""{LOADED_BY_ITS_TEXT}
class Report:
    a_rows = property(lambda self: [Rows()].pop())

for index in range(40):
    setattr(Report, f"slow{{index}}", property(lambda self: time.sleep(0.2) or Rows()))

report = Report()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "3"})
    rows = client.children(client.evaluate("report"))
    assert [rows[name].text[-6:] for name in ("a_rows", "slow0")] == ["Rows()"] * 2
    assert "<not evaluated" in rows["slow9"].text


@pytest.mark.linux
@pytest.mark.parametrize(
    "sibling",
    ["time.sleep(0.3) or Rows()", "time.sleep(0.08) or (Unsaved() if index % 2 else Rows())"],
    ids=["slow getters", "slow replays"],
)
def test_no_getter_sees_a_text_however_long_its_siblings_take(debug, sibling):
    program = f"""{LOADED_BY_ITS_TEXT}
class Count(int):
    __repr__ = lambda self: int.__repr__(self).expandtabs()

class Unsaved:
    __repr__ = lambda self: open("log".expandtabs(), "w")

class Report:
    a_rows = property(lambda self: [Rows()].pop())
    z_loaded = property(lambda self: Count(sum(LOADED)))

for index in range(9):
    setattr(Report, f"slow{{index}}", property(lambda self, index=index: {sibling}))

report = Report()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "30"})
    rows = client.children(client.evaluate("report"))
    assert [rows[name].text[-6:] for name in ("a_rows", "slow0", "slow8")] == ["Rows()"] * 3
    assert rows["z_loaded"].text.split()[-1] == "0"


@pytest.mark.linux
@pytest.mark.debuggers("debugpy", "pydevd")
def test_getters_share_what_slow_siblings_have_cached(debug):
    program = f"""import functools{READER}
    a_left = functools.cached_property(lambda self: time.sleep(0.6) or shown(1))
    b_right = functools.cached_property(lambda self: time.sleep(0.6) or shown(2))
    c_both = property(lambda self: shown(self.a_left.make_text() + self.b_right.make_text()))

reader = Reader()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1.1", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    assert client.children(client.evaluate("reader"))["c_both"].text.endswith("3")


MESSAGE = """
import time

class Part:
    def __init__(self, names): self.names = names
    def __len__(self): return len(self.names)
    def __repr__(self): return f"Part({self.names})".expandtabs()
    first = property(lambda self: self.names[:1])

class Message:
    def __init__(self): self.parsed, self.reads = [], []
    body = property(lambda self: self.parsed.extend(["subject"]) or vars(self).update(fields=["subject"]))
"""


@pytest.mark.linux
@pytest.mark.parametrize(
    ("getter", "path"),
    [
        ("[each for each in self.fields]", ["0"]),
        ("[each for each in self.parsed]", ["0"]),
        ("Part(list(self.parsed))", ["names", "0"]),
        ("Part(list(self.parsed))", ["first", "0"]),
        ("Part(list(self.parsed)) if self.parsed.count('subject') else None", ["names", "0"]),
        ("Part(self.parsed or time.sleep(600))", ["names", "0"]),
    ],
    ids=["raises", "empty", "another text", "nested getter", "another type", "hangs"],
)
def test_the_rows_under_a_value_agree_with_a_row_that_rests_on_a_sibling(debug, getter, path):
    """The ids say what the getter does by itself."""
    program = f"""{MESSAGE}
    headers = property(lambda self: {getter})

message = Message()
pass  # BREAK
print("parsed", message.parsed)
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "2"})
    for _ in range(2):
        row = client.children(client.evaluate("message"))["headers"]
        assert "subject" in row.text
        for name in path:
            row = client.children(row)[name]
        assert "subject" in row.text
    assert client.finish() == 0
    assert "parsed []" in client.stdout


@pytest.mark.linux
@pytest.mark.debuggers("debugpy", "pydevd")
def test_the_rows_under_a_value_show_what_a_later_sibling_did_to_its_text(debug, generous_limits):
    client = debug(f"""{MESSAGE}
    a_headers = property(lambda self: Part([self.parsed].pop()))

message = Message()
pass  # BREAK
""")
    headers = client.children(client.evaluate("message"))["a_headers"]
    assert "subject" in headers.text
    assert "subject" in client.children(headers)["names"].text


@pytest.mark.linux
@pytest.mark.parametrize("is_watch_first", [True, False])
def test_a_watch_of_such_a_getter_and_the_rows_under_it_show_the_program(debug, generous_limits, is_watch_first):
    client = debug(f"""{MESSAGE}
    headers = property(lambda self: Part(list(self.parsed)))

message = Message()
pass  # BREAK
""")
    watch = client.evaluate("message.headers", "watch") if is_watch_first else None
    listed = client.children(client.evaluate("message"))["headers"]
    watch = watch or client.evaluate("message.headers", "watch")
    assert "subject" in client.children(listed)["names"].text
    assert watch.text.endswith("Part([])")
    assert client.children(watch)["names"].text.endswith("[]")


@pytest.mark.linux
@pytest.mark.parametrize("text", ["'Part'", "time.time_ns() % 10**9"], ids=["steady", "changing"])
def test_siblings_do_not_run_for_a_value_whose_row_owes_them_nothing(debug, generous_limits, text):
    client = debug(f"""{MESSAGE}
    headers = property(lambda self: Part(list(self.parsed)))

Part.__repr__ = lambda self: str({text}).expandtabs()
del Part.__len__
message = Message()
pass  # BREAK
""")
    headers = client.children(client.evaluate("message"))["headers"]
    assert client.children(headers)["names"].text.endswith("[]")


@pytest.mark.linux
@pytest.mark.debuggers("debugpy", "pydevd")
@pytest.mark.parametrize("text", ["{clock} {len(self.names)}", "{self.names} {clock}"])
def test_a_row_that_reads_the_clock_can_rest_on_a_sibling_too(debug, generous_limits, text):
    client = debug(f"""{MESSAGE}
    headers = property(lambda self: Part(list(self.parsed)))

Part.__repr__ = lambda self: (clock := time.time_ns() % 10**9) and f"{text}".expandtabs()
del Part.__len__
message = Message()
pass  # BREAK
""")
    headers = client.children(client.evaluate("message"))["headers"]
    assert "subject" in client.children(headers)["names"].text


@pytest.mark.linux
@pytest.mark.parametrize("value", ["[1]", "Total()"])
def test_opening_a_value_whose_text_only_reads_takes_one_copy(debug, generous_limits, value):
    """A second would run the getter again, which may be slow."""
    client = debug(f"""{COUNTING}{MESSAGE}
    total = property(lambda self: [{value}].pop())

class Total:
    amount = 1
    __repr__ = lambda self: f"Total({{self.amount}})"

message = Message()
pass  # BREAK
""")
    total = client.children(client.evaluate("message"))["total"]
    before = int(client.evaluate("Counts.used").text.split()[-1])
    assert client.children(total)
    assert client.evaluate("Counts.used").text.split()[-1] == str(before + 1)


@pytest.mark.linux
def test_a_getter_runs_once_for_the_rows_under_a_value_that_has_changed_since(debug, tmp_path, generous_limits):
    (tmp_path / "status").write_text("running")
    client = debug(f"""{MESSAGE}
    _path = {str(tmp_path / "status")!r}
    ticket = property(lambda self: [self.reads.extend("x") or len(self.reads), open(self._path).read()])

message = Message()
pass  # BREAK
""")
    ticket = client.children(client.evaluate("message"))["ticket"]
    (tmp_path / "status").write_text("finished")
    rows = client.children(ticket)
    assert rows["0"].text.endswith("1")
    assert "finished" in rows["1"].text


@pytest.mark.linux
def test_a_click_under_such_a_row_has_the_value_that_the_row_has_shown(debug, tmp_path, generous_limits):
    client = debug(f"""{MESSAGE}
    z_read = property(lambda self: self.reads.extend("x") or len(self.reads))
    d_sender = property(lambda self: self.parsed.extend(["sender"]))
    headers = property(lambda self: Part(list(self.parsed)))

def save(part):
    with open({str(tmp_path / "saved")!r}, "a") as file:
        return file.write(" ".join(part.names))

Part.saved = property(save)
message = Message()
pass  # BREAK
print("left", message.parsed, message.reads)
""")
    headers = client.children(client.evaluate("message"))["headers"]
    assert client.click(client.children(headers)["saved"]).text.endswith("14")
    assert client.finish() == 0
    assert (tmp_path / "saved").read_text() == "subject sender"
    assert "left ['subject', 'sender'] ['x']" in client.stdout


@pytest.mark.linux
@pytest.mark.debuggers("debugpy", "pydevd")
def test_a_refused_text_of_such_a_row_can_be_clicked(debug, generous_limits):
    client = debug(f"""{MESSAGE}
    headers = property(lambda self: Part(self.parsed) if self.parsed.count("subject") else None)

Part.__repr__ = lambda self: open("log".expandtabs(), "w").close() or f"Part({{self.names}})"
message = Message()
pass  # BREAK
""")
    headers = client.children(client.evaluate("message"))["headers"]
    assert "Part(['subject'])" in client.click(client.children(headers)["repr()"]).text


@pytest.mark.linux
def test_setting_a_value_under_such_a_row(debug, generous_limits):
    """The row of `part` needs only the first sibling, but the row that is set needs the second too."""
    client = debug(f"""{MESSAGE}
    a_parse = property(lambda self: self.reads.extend([Part(None)]))
    b_fill = property(lambda self: vars(self.reads[0]).update(options=[0]))
    part = property(lambda self: next(iter(self.reads), None))

del Part.__len__

def main():
    messages = {{"a=b": Message(), (1, 2): Message()}}
    pass  # BREAK
    print("left", messages["a=b"].part.options, messages[1, 2].reads)

main()
""")
    listed = [row for row in client.expand("messages") if row.type == "Message"]
    (first, _) = (client.children(client.children(row)["part"]) for row in listed)
    client.set_variable(client.children(first["options"])["0"], "5")
    assert client.finish() == 0
    assert "left [5] []" in client.stdout


@pytest.mark.linux
def test_such_rows_do_not_keep_the_paused_frame_alive(debug, generous_limits):
    client = debug(f"""import gc, weakref{MESSAGE}
    headers = property(lambda self: Part(list(self.parsed)))

def main():
    message = Message()
    pass  # BREAK
    return weakref.ref(message)

gc.disable()
print("freed", main()() is None)
""")
    assert client.children(client.expand("message")["headers"])
    assert client.finish() == 0
    assert "freed True" in client.stdout


@pytest.mark.linux
def test_a_getter_that_hangs_only_by_itself_keeps_its_row_at_the_next_stop(debug):
    program = f"""{MESSAGE}
    headers = property(lambda self: Part(time.sleep(0.3 if self.parsed else 600) or self.parsed))

message = Message()
first = 1  # BREAK
second = 2  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1.5", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    for go_on in (client.resume_to_stop, client.finish):
        assert "subject" in client.children(client.children(client.evaluate("message"))["headers"])["names"].text
        go_on()


@pytest.mark.linux
def test_slow_siblings_leave_the_rows_under_a_value_their_time(debug):
    program = f"""{MESSAGE}
    c_slow = d_slow = e_slow = property(lambda self: time.sleep(0.8))
    headers = property(lambda self: Part(list(self.parsed)))

Part.last = Part.least = property(lambda self: time.sleep(0.8) or self.names[-1])
message = Message()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1.5", "SAFEINSPECT_REQUEST_TIMEOUT": "3.3"})
    rows = client.children(client.children(client.evaluate("message"))["headers"])
    assert ["subject" in rows[name].text for name in ("last", "least")] == [True, True]


@pytest.mark.linux
@pytest.mark.debuggers("debugpy", "pydevd")
def test_opening_a_value_whose_getter_has_come_to_fail_shows_why(debug, tmp_path, generous_limits):
    (tmp_path / "names").write_text("subject")
    client = debug(f"""
        class Message:
            headers = property(lambda self: open({str(tmp_path / "names")!r}).read().split())

        message = Message()
        pass  # BREAK
    """)
    headers = client.expand("message")["headers"]
    (tmp_path / "names").unlink()
    assert "No such file" in client.children(headers)["exception"].text


READER = """
import ctypes, time

def hang():
    time.sleep(600)

class Shown:
    def __init__(self, make_text): self.make_text = make_text
    def __repr__(self): return str(self.make_text()).expandtabs()

def shown(value):
    return Shown(lambda: value)

class Reader:
    def __init__(self): self.lines = [1, 2, 3, 4]
"""
ENDS_A_COPY = {"not evaluated": "open('log'.expandtabs(), 'w')", "crash": "ctypes.string_at(1)", "timeout": "hang()"}


@pytest.mark.linux
@pytest.mark.debuggers("debugpy", "pydevd")  # PyCharm asks for these texts in a request of their own.
@pytest.mark.parametrize("where", ["{}", "Shown(lambda: {})"], ids=["getter", "text"])
@pytest.mark.parametrize("fault", ENDS_A_COPY)
def test_a_value_whose_copy_a_sibling_has_ended_is_made_again_in_its_order(debug, fault, where):
    faulty = where.format(ENDS_A_COPY[fault])
    program = f"""{COUNTING}{READER}
    a_first = property(lambda self: self.lines.pop(0))
    b_next = property(lambda self: shown(self.lines[0]))
    c_faulty = property(lambda self: {faulty})
    d_next = property(lambda self: shown(self.lines[-1]))
    e_last = property(lambda self: self.lines.pop())

reader = Reader()
pass  # BREAK
print("used", Counts.used)
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "2", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    rows = client.children(client.evaluate("reader"))
    assert [rows[name].text[-1] for name in ("a_first", "b_next", "d_next", "e_last")] == ["1", "2", "4", "4"]
    assert f"<{fault}:" in rows["c_faulty"].text
    assert client.finish() == 0
    assert int(client.stdout.split()[-1]) <= 5


@pytest.mark.linux
def test_hanging_stored_values_do_not_starve_a_getter(debug):
    program = f"""{READER}
    total = property(lambda self: sum(line for line in self.lines))

reader = Reader()
vars(reader).update((f"stored{{index}}", Shown(hang)) for index in range(5))
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1.5", "SAFEINSPECT_REQUEST_TIMEOUT": "4"})
    rows = client.children(client.evaluate("reader"))
    assert "Shown.__repr__ was not reached in time" in rows["stored4"].text
    assert rows["total"].text.endswith("10")


@pytest.mark.linux
def test_a_getter_that_has_finished_keeps_its_row_when_later_ones_use_up_the_time(debug):
    program = f"""{READER}
    a_slow = property(lambda self: time.sleep(0.3) or shown(7))
    b_hangs = c_hangs = d_hangs = property(lambda self: hang())

reader = Reader()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "2", "SAFEINSPECT_REQUEST_TIMEOUT": "2.5"})
    rows = client.children(client.evaluate("reader"))
    assert rows["a_slow"].text.endswith("7")
    assert "<not evaluated" in rows["d_hangs"].text


@pytest.mark.linux
@pytest.mark.debuggers("debugpy", "pydevd")
@pytest.mark.parametrize(
    "later",
    [
        "c_hangs = property(lambda self: hang())",
        "c_refused = property(lambda self: open('log'.expandtabs(), 'w'))\n"
        "    d_saves = property(lambda self: len([line for line in self.lines]) < 4 and open('saved', 'w'))",
    ],
    ids=["hanging", "refused only in the replay"],
)
def test_a_slow_text_keeps_its_value_whatever_later_getters_do(debug, later):
    program = f"""{READER}
    a_first = property(lambda self: self.lines.pop(0))
    b_next = property(lambda self: Shown(lambda line=self.lines[0]: time.sleep(0.4) or line))
    {later}

reader = Reader()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "2", "SAFEINSPECT_REQUEST_TIMEOUT": "2.5"})
    assert client.children(client.evaluate("reader"))["b_next"].text.endswith("2")


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_getters_under_a_clicked_value_are_replayed_in_a_fresh_copy(debug):
    program = f"""{READER}
    a_first = b_next = d_last = property(lambda self: shown(self.lines.pop(0)))
    c_refused = property(lambda self: open('log'.expandtabs(), 'w'))

class Job:
    reader = property(lambda self: time.sleep(1.3) or Reader())

job = Job()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1"})
    rows = client.children(client.click(client.children(client.evaluate("job"))["reader"]))
    assert [rows[name].text for name in ("a_first", "b_next", "d_last")] == ["1", "2", "3"]


@pytest.mark.linux
def test_asking_again_under_a_clicked_value_runs_its_getters_but_not_the_slow_one(debug, tmp_path):
    (tmp_path / "status").write_text("running")
    program = f"""{READER}
    status = property(lambda self: open({str(tmp_path / "status")!r}).read())
    text = property(lambda self: shown(self.made))

class Job:
    @property
    def reader(self):
        time.sleep(1.3)
        reader = Reader()
        reader.made = time.time_ns()
        return reader

job = Job()
pass  # BREAK
"""
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1"})
    reader = client.click(client.children(client.evaluate("job"))["reader"])
    first = client.children(reader)
    (tmp_path / "status").write_text("finished")
    second = client.children(reader)
    assert "running" in first["status"].text
    assert "finished" in second["status"].text
    assert first["text"].text == second["text"].text


SLOW_READER = f"""{READER}
    a_next = property(lambda self: self.lines.pop(0))
    b_line = property(lambda self: self.file.readline().decode())
    c_faulty = property(lambda self: FAULT())
    d_made = property(lambda self: shown(self.made))
    e_loop = property(lambda self: type(asyncio.get_running_loop()).__name__)

class Job:
    @property
    def reader(self):
        time.sleep(1.3)
        reader = Reader()
        reader.made, reader.file = time.time_ns(), open(__file__, "rb", buffering=0)
        return reader

async def main():
    job = Job()
    pass  # BREAK

asyncio.run(main())
"""


@pytest.mark.linux
@pytest.mark.parametrize(
    ("fault", "text"),
    [("int", "0"), ("lambda: open('log', 'w')", "writes"), ("os.abort", "SIGABRT"), ("hang", "<timeout")],
    ids=["healthy", "refused", "crash", "timeout"],
)
def test_each_request_under_a_clicked_value_starts_from_that_value_as_it_was_made(debug, fault, text):
    program = f"import asyncio, os, time\nFAULT = lambda: ({fault})(){SLOW_READER}"
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    reader = client.click(client.children(client.evaluate("job"))["reader"])
    made = client.children(reader)["made"].text[-19:]
    for _ in range(2):
        rows = client.children(reader)
        assert rows["a_next"].text.endswith("1")
        assert "import asyncio" in rows["b_line"].text
        assert text in rows["c_faulty"].text
        assert rows["d_made"].text.endswith(made)
        assert "EventLoop" in rows["e_loop"].text
    assert client.finish() == 0


@pytest.mark.linux
def test_a_lock_that_the_paused_thread_holds_does_not_have_a_clicked_value_computed_again(debug):
    program = """
        import threading, time

        class Report:
            def __init__(self): self.made = time.time_ns()
            def __repr__(self): return str(self.made)
            locked = property(lambda self: lock.acquire())

        class Job:
            report = property(lambda self: time.sleep(1.3) or Report())

        lock, job = threading.Lock(), Job()
        with lock:
            pass  # BREAK
    """
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    report = client.click(client.expand("job")["report"])
    for _ in range(2):
        rows = client.children(report)
        assert "waits for a lock" in rows["locked"].text
        assert rows["made"].text[-19:] == report.text[-19:]


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_a_clicked_value_that_had_to_be_computed_again_is_kept_as_it_was_made(debug, tmp_path):
    """Its first copy has the database as it was at the click."""
    with contextlib.closing(sqlite3.connect(tmp_path / "jobs.db", isolation_level=None)) as db:
        db.executescript("create table job(status); insert into job values('running')")
        program = f"""{READER}
    a_next = property(lambda self: self.lines.pop(0))
    status = property(lambda self: db.execute("select status from job").fetchall()[0][0])

class Job:
    reader = property(lambda self: time.sleep(1.3) or Reader())

import sqlite3
db, job = sqlite3.connect({str(tmp_path / "jobs.db")!r}), Job()
pass  # BREAK
"""
        client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
        reader = client.click(client.expand("job")["reader"])
        db.execute("update job set status = 'finished'")
    for _ in range(3):
        rows = client.children(reader)
        assert rows["a_next"].text == "1"
        assert "finished" in rows["status"].text


@pytest.mark.linux
@pytest.mark.debuggers("debugpy")
def test_a_clicked_value_that_has_started_a_thread_can_still_use_it(debug, tmp_path):
    """A copy of its copy would not have that thread."""
    program = """
        import concurrent.futures, time

        class Client:
            def __init__(self):
                self._pool, self.made = concurrent.futures.ThreadPoolExecutor(1), time.time_ns()
                self._pool.submit(time.sleep, 1.3).result()
            answer = property(lambda self: self._pool.submit(open("answer").read).result(timeout=0.9))

        class Job:
            client = property(lambda self: Client())

        job = Job()
        pass  # BREAK
    """
    client = debug(program, env={"SAFEINSPECT_TIMEOUT": "1", "SAFEINSPECT_REQUEST_TIMEOUT": "20"})
    clicked, made = client.click(client.expand("job")["client"]), set()
    for answer in ("first", "second"):
        (tmp_path / "answer").write_text(answer)
        rows = client.children(clicked)
        assert answer in rows["answer"].text
        made.add(rows["made"].text)
    assert len(made) == 1


def test_a_file_name_with_code_of_its_own_is_only_read(debug, mode, generous_limits):
    client = debug("""
        CALLS = []

        class Name(str):
            def __hash__(self):
                CALLS.extend([1])
                return str.__hash__(self)

        source = "class Folder: made = property(lambda self: __import__('os').mkdir('made'))"
        exec(compile(source, Name("settings.py"), "exec"))
        folder = Folder()
        CALLS.clear()
        pass  # BREAK
        print("calls", len(CALLS))
    """)
    assert "<not evaluated" in client.children(client.evaluate("folder"))["made"].text
    assert client.finish() == 0
    assert "calls 0" in client.stdout


@pytest.mark.python(since=(3, 11))  # Before that the guard keeps a mock's calls, as the debugger alone does.
def test_a_mock_shows_none_of_the_debuggers_own_calls(debug, mode, generous_limits):
    client = debug("""
        from unittest.mock import MagicMock

        class Case:
            def __init__(self):
                self.sender = MagicMock()
                self.sender.send(1)

            another = property(lambda self: getattr(self.sender, "send"))
            calls = property(lambda self: str(self.sender.mock_calls))

        case = Case()
        sender = case.sender
        print("done")  # BREAK
    """)
    assert "[call.send(1)]" in client.find("case", "calls").text
    assert [name for name in client.expand("sender", "mock_calls").names if name.isdecimal()] == ["0"]


@pytest.mark.python(since=(3, 10))
def test_asking_again_shows_what_another_process_has_written(debug, mode, tmp_path, generous_limits):
    store = sqlite3.connect(tmp_path / "jobs.db", isolation_level=None)
    store.executescript("create table job(status); insert into job values('running')")
    client = debug(f"""
        import sqlite3

        class Job:
            store = sqlite3.connect({str(tmp_path / "jobs.db")!r})
            status = property(lambda self: self.store.execute("select status from job").fetchall()[0][0])

        job = Job()
        print("done")  # BREAK
    """)
    assert "running" in client.find("job", "status").text
    store.execute("update job set status = 'finished'")
    store.close()
    assert "finished" in client.find("job", "status").text
    assert "finished" in client.evaluate("job.status", "watch").text


@pytest.mark.linux
@pytest.mark.debuggers("pycharm")
def test_a_copy_made_in_advance_is_not_used_once_a_thread_has_run(debug, tmp_path, generous_limits):
    """The thread waits for a lock with a time limit, as an idle one does, and so may well be still at the fork."""
    client = debug(f"""
        import os, threading

        class Counter:
            count = 0
            __repr__ = lambda self: "Counter({{}})".format(self.count).expandtabs()

        def count_once():
            while not os.path.exists({str(tmp_path / "go")!r}):
                threading.Event().wait(0.05)
            counter.count = 1
            print("counted", flush=True)
            threading.Event().wait()

        counter = Counter()
        threading.Thread(target=count_once, daemon=True).start()
        first = 1  # BREAK
        second = 2  # BREAK
    """)
    assert [client.evaluate("counter").text[-10:] for _ in range(3)] == ["Counter(0)"] * 3
    client.resume_to_stop()
    assert "Counter(0)" in client.evaluate("counter").text
    (tmp_path / "go").touch()
    client.wait_for_output("counted")
    assert "Counter(1)" in client.evaluate("counter").text


@pytest.mark.linux
def test_copies_are_made_in_advance_only_as_often_as_the_last_stop_needed_them(debug, generous_limits):
    client = debug(f"""
        {COUNTING}
        class Item:
            __repr__ = lambda self: "Item()".expandtabs()

        item = Item()
        for _ in range(9):
            step = 1  # BREAK
        print("forks", Counts.forks)
    """)
    for _ in range(2):
        assert "Item()" in client.evaluate("item").text
        assert "Item()" in client.evaluate("item").text
        client.resume_to_stop()
    for _ in range(6):
        client.resume_to_stop()
    assert client.finish() == 0
    # Four were used, and one was made for the third stop. One made in advance is dropped if any thread has run since.
    assert int(client.stdout.split()[-1]) in range(5, 9)


@pytest.mark.linux
def test_opening_a_value_that_a_click_has_waited_for_does_not_compute_it_again(debug):
    client = debug(
        """
        import time

        class Report:
            made = property(lambda self: time.sleep(0.6) or [time.time_ns()])

        report = Report()
        print("done")  # BREAK
        """,
        env={"SAFEINSPECT_TIMEOUT": "0.4"},
    )
    clicked = client.click(client.find("report", "made"))
    assert client.children(clicked)["0"].text[-19:] in clicked.text


def test_opening_a_watch_does_not_run_it_again(debug, mode, generous_limits):
    client = debug("""
        import os

        def fetch():
            os.write(log, b"x")
            return [[1, 2]]

        log = os.open("log", os.O_WRONLY | os.O_CREAT)
        print("done")  # BREAK
        print("fetches", os.path.getsize("log"))
    """)
    result = client.evaluate("fetch()", "watch")
    assert client.children(client.children(result)["0"])["1"].text.endswith("2")
    assert client.children(result)["0"].text.endswith("[1, 2]")
    assert client.finish() == 0
    assert "fetches 1" in client.stdout


def test_a_bound_method_reads_as_a_method_at_every_stop(debug, mode, generous_limits):
    client = debug("""
        class Pipe:
            __repr__ = lambda self: "Pipe()".expandtabs()
            def score(self): pass

        def main():
            pipe = Pipe()
            callback = pipe.score
            first = 1  # BREAK
            second = 2  # BREAK

        main()
    """)
    for go_on in (client.resume_to_stop, client.finish):
        assert "Pipe()" in client.find("pipe").text
        assert "<bound method Pipe.score of Pipe()>" in client.evaluate("callback").text
        go_on()


@pytest.mark.debuggers("pycharm")
def test_stored_rows_keep_their_text_when_the_program_changes_during_a_listing(debug, generous_limits):
    """Another thread that reaches a breakpoint announces such a change. Here a getter does, at a known moment."""
    client = debug(
        """
        import contextvars
        from safeinspect.inspection import note_change

        class Order:
            def __init__(self):
                self.amount = 12

            # Setting a context variable commits the look, so that the announcement is not undone.
            status = property(lambda self: (contextvars.ContextVar("id").set(1), note_change(), "paid")[-1])
            total = property(lambda self: self.total)

        def main():
            order = Order()
            print("done")  # BREAK

        main()
        """,
        env={"SAFEINSPECT_MODE": "guard"},
    )
    rows = client.expand("order")
    assert (rows["amount"].text, rows["total"].text[:11]) == ("12", "<recursion:")
