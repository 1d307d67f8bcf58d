"""SQLite reads true in a copy, and the program's connections, locks and files stay as they were."""

import textwrap

import pytest

from harness.counting import COUNTING

pytestmark = pytest.mark.linux

JOURNALS = pytest.mark.parametrize("journal", ["DELETE", "WAL"])
REFUSED = "<not evaluated:"

PRELUDE = """
import contextlib, fcntl, glob, os, safeinspect, sqlite3, subprocess, sys, threading, time

def connect(name="notes.db", **options):
    connection = sqlite3.connect(name, **options)
    connection.execute(f"PRAGMA journal_mode={JOURNAL}")
    connection.execute("PRAGMA synchronous=OFF")
    return connection

def create(name="notes.db", rows=1, **options):
    connection = connect(name, **options)
    connection.execute("CREATE TABLE note (size, text)")
    connection.executemany("INSERT INTO note VALUES (?, hex(randomblob(500)))", [(1,)] * rows)
    connection.commit()
    return connection

def total(connection):
    return connection.execute("SELECT sum(size) FROM note").fetchall()[0][0]

def briefly(function, name="notes.db", **options):
    with contextlib.closing(sqlite3.connect(name, **options)) as connection:
        return function(connection)

def look(getter):
    return safeinspect.describe(type("Store", (), {"value": property(lambda self: getter())})()).children[0].text

def footprint():
    # Closing a database's file in this process would drop its locks.
    files = subprocess.run(["sha1sum", *sorted(glob.glob("*.db*"))], capture_output=True, check=True).stdout
    # /proc/locks repeats or skips lines while other processes take locks.
    records = [path for path in glob.glob("/proc/self/fdinfo/*") if os.path.exists(path)]
    return files, sorted(line.split()[2:] for path in records for line in open(path) if line.startswith("lock:"))

def elsewhere(statement):
    code = f"import sqlite3; sqlite3.connect('notes.db').executescript({statement!r})"
    subprocess.run([sys.executable, "-S", "-c", code], check=True)
"""


@pytest.fixture
def with_sqlite(members):
    def with_sqlite(journal, source):
        return members(f"JOURNAL = {journal!r}\n{PRELUDE}{textwrap.dedent(source)}")

    return with_sqlite


@JOURNALS
def test_each_connection_reads_what_it_would_in_the_program(with_sqlite, journal):
    """`spilled` has uncommitted rows in its files, and `mapped` reads through memory."""
    found = with_sqlite(
        journal,
        """
        idle, busy, unused, memory = create(), connect(), sqlite3.connect("notes.db"), create(":memory:", 5)
        spilled, mapped = create("spilled.db"), create("big.db", 20_000)
        create("closed.db", 7).close()
        busy.execute("INSERT INTO note VALUES (10, '')")
        spilled.execute("PRAGMA cache_size=5")
        spilled.executemany("INSERT INTO note VALUES (1, zeroblob(2000))", [()] * 300)
        spilled.execute("PRAGMA cache_size=1000")
        big = connect("big.db")
        mapped.execute("PRAGMA mmap_size=100000000"), total(mapped)
        cursor = big.execute("SELECT size FROM note")

        class Store:
            committed = property(lambda self: (total(idle), total(unused), total(memory)))
            uncommitted = property(lambda self: (total(busy), total(spilled)))
            large = property(lambda self: (total(big), total(mapped), len(cursor.fetchall())))
            opened = property(lambda self: [briefly(total, name) for name in ("notes.db", "closed.db", "closed.db")])
            read_only = property(lambda self: briefly(total, "file:closed.db?mode=ro", uri=True))
            scratch = property(lambda self: total(create(":memory:", 3)))
            wrong = property(lambda self: idle.execute("SELECT * FROM absent"))
            sorts = property(lambda self: len(big.execute("SELECT text FROM note ORDER BY text").fetchall()))
        subject, before = Store(), footprint()

        def after():
            untouched = footprint() == before
            busy.commit(), spilled.commit()
            return untouched, total(idle), briefly(total, "spilled.db"), len(cursor.fetchall())
        """,
    )
    assert (found["committed"], found["uncommitted"]) == ("(1, 1, 5)", "(11, 301)")
    assert (found["large"], found["opened"]) == ("(20000, 20000, 20000)", "[1, 7, 7]")
    assert (found["read_only"], found["scratch"]) == ("7", "3")
    assert "no such table: absent" in found["wrong"]
    assert found["sorts"].startswith(("20000", REFUSED))
    assert found["after"] == [True, 11, 301, 20_000]


@JOURNALS
def test_a_write_is_refused_and_no_later_look_sees_it(with_sqlite, journal):
    """Also one that would stay in an open transaction's cache."""
    found = with_sqlite(
        journal,
        """
        idle, busy, memory = create(), create("busy.db"), create(":memory:")
        create("closed.db").close()
        def insert(connection):
            return connection.execute("INSERT INTO note VALUES (10, '')").rowcount
        def swallowing():
            with contextlib.suppress(BaseException):
                insert(idle)
        insert(busy)

        class Store:
            a_commit = property(lambda self: busy.commit())
            a_first_write = property(lambda self: insert(idle))
            a_further_write = property(lambda self: insert(busy))
            a_write_in_memory = property(lambda self: insert(memory))
            a_new_connection = property(lambda self: briefly(insert, "closed.db"))
            a_new_database = property(lambda self: briefly(total, "new.db"))
            a_swallowed_write = property(lambda self: swallowing())
            a_vacuum = property(lambda self: idle.execute("VACUUM"))
            a_foreign_lock = property(lambda self: fcntl.lockf(open("notes.db"), fcntl.LOCK_SH))
            totals = property(lambda self: (total(idle), total(busy), total(memory)))
        subject, before = Store(), footprint()
        after = lambda: (footprint() == before, busy.in_transaction, idle.in_transaction)
        """,
    )
    writes = {name: text for name, text in found.items() if name.startswith("a_")}
    assert len(writes) == 9
    assert all(text.startswith(REFUSED) for text in writes.values()), writes
    assert (found["totals"], found["after"]) == ("(1, 11, 1)", [True, True, False])


def test_a_database_that_has_a_writer_costs_other_values_no_copy(with_sqlite):
    """Every write then seems to have come after the fork, as it does when a writer is always at work."""
    found = with_sqlite(
        "DELETE",
        f"""
        from safeinspect.snapshot.linux import platform
        {COUNTING}
        connection, platform.file_clock = create(), lambda: 0
        seen = [look(lambda: [7].pop()), Counts.used, look(lambda: total(connection))]
        subject, after = None, lambda: seen
        """,
    )
    assert found["after"][:2] == ["7", 1]
    assert found["after"][2].startswith(REFUSED)


@JOURNALS
def test_a_later_look_in_the_same_request_sees_a_commit(with_sqlite, journal):
    """With nothing written, one copy serves them all."""
    found = with_sqlite(
        journal,
        f"""
        from safeinspect.inspection import Formatter, Inspector
        {COUNTING}
        connection, mapped = create(rows=100), connect()
        mapped.execute("PRAGMA mmap_size=100000000"), total(mapped)
        getters = [lambda: total(connection), lambda: total(mapped), lambda: briefly(total)]
        class Store:
            first, second, third, fourth = (property(lambda self: [each() for each in getters]) for _ in range(4))

        from safeinspect.inspection import BARE
        inspector = Inspector(Formatter())
        node = inspector.root(Store())
        def text(name):
            return inspector.row(node.attribute(name), BARE).text
        with inspector.request():
            seen, forks = [text("first")], Counts.forks
            seen += [text("second"), Counts.forks - forks]
            elsewhere("UPDATE note SET size = 2")
            seen.append(text("third"))
            elsewhere("DELETE FROM note WHERE rowid > 1; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            seen.append(text("fourth"))
        inspector.close()
        subject, after = None, lambda: seen
        """,
    )
    assert found["after"] == ["[100, 100, 100]", "[100, 100, 100]", 0, "[200, 200, 200]", "[2, 2, 2]"]


@JOURNALS
@pytest.mark.parametrize("cache", ["mmap_size=0", "mmap_size=100000000"])
def test_a_commit_in_the_middle_of_a_query(with_sqlite, journal, cache):
    """Each copy stops half-way through the table until every row has been rewritten and checkpointed."""
    found = with_sqlite(
        journal,
        f"""
        connection = create(rows=200)
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)"), connection.execute("PRAGMA {cache}")
        connection.execute("PRAGMA shrink_memory")
        def rewrite():
            writer = connect()
            while True:
                writer.executescript("UPDATE note SET size = size + 1; PRAGMA wal_checkpoint(TRUNCATE)")
                time.sleep(0.05)
        def sizes():
            cursor = connection.execute("SELECT size FROM note")
            first, written = cursor.fetchmany(100), os.stat("notes.db").st_mtime_ns
            while os.stat("notes.db").st_mtime_ns == written:
                time.sleep(0.001)
            time.sleep(0.01)
            return len(set(first + cursor.fetchall()))
        threading.Thread(target=rewrite, daemon=True).start()
        subject, after = None, lambda: look(sizes)
        """,
    )
    assert found["after"].startswith(REFUSED)


def test_a_transaction_that_its_thread_ends_after_the_fork(with_sqlite):
    """The copy reads on with no call for a lock, since it has inherited one. Other members are not held back."""
    found = with_sqlite(
        "DELETE",
        """
        connection, cursors = create(rows=200, check_same_thread=False), []
        def rewrite():
            while True:
                connection.execute("PRAGMA shrink_memory")
                cursors.append(connection.execute("SELECT size FROM note"))
                time.sleep(0.05), cursors[-1].fetchall()
                connection.executescript("UPDATE note SET size = size + 1")
        def after_a_write(getter):
            written = os.stat("notes.db").st_mtime_ns
            while os.stat("notes.db").st_mtime_ns == written:
                time.sleep(0.001)
            time.sleep(0.01)
            return getter()
        class Store:
            is_torn = property(lambda self: after_a_write(lambda: len(set(cursors[-1].fetchmany(150))) > 1))
            unrelated = property(lambda self: after_a_write(lambda: 7))
        threading.Thread(target=rewrite, daemon=True).start()
        while not cursors:
            time.sleep(0.001)
        subject = Store()
        """,
    )
    assert found["is_torn"].startswith((REFUSED, "False"))
    assert found["unrelated"] == "7"


def test_a_cursor_that_another_thread_was_using_at_the_fork(with_sqlite):
    """That thread lets go once a second copy is wanted. On a busy machine all the tries may be over by then."""
    found = with_sqlite(
        "DELETE",
        f"""
        {COUNTING}
        connection, is_stepping = connect(":memory:", check_same_thread=False), threading.Event()
        def until_a_fork():
            is_stepping.set()
            while Counts.forks < 2:
                time.sleep(0.001)
            return 7
        connection.create_function("until_a_fork", 0, until_a_fork)
        cursor = connection.cursor()
        threading.Thread(target=cursor.execute, args=["SELECT until_a_fork()"], daemon=True).start()
        is_stepping.wait()
        subject, after = None, lambda: look(cursor.fetchall)
        """,
    )
    assert found["after"].startswith((REFUSED, "[(7,)]"))


def test_a_cursor_that_the_paused_thread_is_using_gives_its_own_error(with_sqlite):
    found = with_sqlite(
        "DELETE",
        """
        connection = connect(":memory:")
        connection.create_function("look", 0, lambda: look(cursor.fetchall))
        cursor = connection.cursor()
        subject, after = None, lambda: cursor.execute("SELECT look()").fetchone()[0]
        """,
    )
    assert "Recursive use of cursors" in found["after"]


WRITER = """
import itertools, os, sqlite3, time
def write(journal):
    connection = sqlite3.connect("notes.db", timeout=0)
    connection.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=5")
    for turn in itertools.count(1):
        if os.path.exists("stop"):
            return
        connection.executescript("BEGIN; UPDATE note SET size = size + 1, text = hex(randomblob(500)); COMMIT")
        connection.executescript("BEGIN; UPDATE note SET size = -rowid; ROLLBACK")
        os.symlink(str(turn), "next"), os.rename("next", "committed")
        if turn % 3 == 0:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        time.sleep(turn % 5 * 0.012)
"""


@JOURNALS
@pytest.mark.parametrize("writer", ["process", "thread"])
def test_with_a_writer_at_work_a_row_is_true_or_not_evaluated(with_sqlite, write, journal, writer):
    """All rows have the same size at each commit. The writer does not wait, so a real lock would make it fail."""
    write(WRITER, "writer.py")
    found = with_sqlite(
        journal,
        f"""
        import writer
        plain, mapped = create(rows=300), connect(timeout=0)
        mapped.execute("PRAGMA mmap_size=100000000"), total(mapped)
        os.symlink("0", "committed")
        def sizes(connection):
            return connection.execute("SELECT min(size), max(size) FROM note").fetchall()[0]
        def write():
            if {writer!r} == "thread":
                writer.write(JOURNAL)
            else:
                subprocess.run([sys.executable, "-c", "import writer; writer.write('')"], check=True)
        worker = threading.Thread(target=write)
        worker.start()
        seen = []
        for getter in [lambda: sizes(plain), lambda: sizes(mapped), lambda: briefly(sizes)] * 4:
            seen.append((int(os.readlink("committed")) + 1, look(getter)))
        open("stop", "w").close(), worker.join()
        subject, after = None, lambda: (seen, look(lambda: sizes(plain)), repr(sizes(plain)))
        """,
    )
    seen, at_rest, truth = found["after"]
    for least, text in seen:
        if not text.startswith(REFUSED):
            smallest, largest = map(int, text.strip("()").split(","))
            assert smallest == largest >= least
    assert (at_rest, found["stderr"]) == (truth, "")


@pytest.mark.parametrize("seconds", [0, 60])
def test_a_lock_that_the_program_holds_is_no_error(with_sqlite, seconds):
    """In a copy its holder would never let go, whether SQLite waits for that or gives up at once."""
    found = with_sqlite(
        "DELETE",
        f"""
        reader, holder = create(timeout={seconds}), connect()
        holder.execute("BEGIN EXCLUSIVE")
        def patient():
            with contextlib.suppress(sqlite3.OperationalError):
                return total(reader)
        class Store:
            reads = property(lambda self: patient())
            holds = property(lambda self: total(holder))
            sleeps = property(lambda self: __import__("ctypes").CDLL(None).usleep(10))
        subject = Store()
        """,
    )
    assert found["reads"].startswith(REFUSED)
    assert (found["holds"], found["sleeps"]) == ("1", "0")


def test_a_commit_that_another_process_has_half_written(with_sqlite):
    found = with_sqlite(
        "DELETE",
        """
        connection = create(rows=200)
        code = "import sqlite3; c = sqlite3.connect('notes.db'); c.execute('PRAGMA cache_size=5'); "
        code += "c.execute('UPDATE note SET size = 2'); print(flush=True); input()"
        writer = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        writer.stdout.readline()
        seen = [look(lambda: briefly(total))]
        writer.kill(), writer.wait()
        seen += [look(lambda: briefly(total)), os.path.exists("notes.db-journal")]
        subject, after = None, lambda: seen
        """,
    )
    while_locked, after_its_death, journal_is_left = found["after"]
    assert (while_locked[:15], after_its_death[:15], journal_is_left) == (REFUSED, REFUSED, True)


def test_a_log_that_has_outgrown_what_the_program_has_mapped_of_its_index(with_sqlite):
    found = with_sqlite(
        "WAL",
        """
        connection = create()
        elsewhere("PRAGMA wal_autocheckpoint=0; PRAGMA synchronous=OFF;" + "UPDATE note SET size = size + 1;" * 3000)
        elsewhere("PRAGMA wal_autocheckpoint=0; PRAGMA synchronous=OFF;" + "UPDATE note SET size = size + 1;" * 2000)
        subject, after = None, lambda: (look(lambda: total(connection)), os.path.getsize("notes.db-shm"))
        """,
    )
    assert found["after"] == ["5001", 2 << 15]


def test_a_getter_that_queries_at_each_level_of_an_endless_recursion(with_sqlite):
    """The limit is reached in the handler that answers for the kernel."""
    found = with_sqlite(
        "DELETE",
        """
        connection = create()
        class Node:
            depth = property(lambda self: total(connection) + self.depth)
        subject = Node()
        """,
    )
    assert found["depth"].startswith("<recursion:")
