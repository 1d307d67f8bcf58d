"""A copy may take the lock that guards shared memory. The program's stays free, and what is read is true."""

import pytest

pytestmark = pytest.mark.linux


def test_values_that_are_read_under_a_lock(members):
    """`keeps` does not give its lock back. A later look sees what the program has written since an earlier one."""
    found = members("""
        import multiprocessing, os
        from safeinspect.inspection import BARE
        from safeinspect.inspection import Formatter, Inspector
        count, pair = multiprocessing.Value("i", 7), multiprocessing.Array("i", [1, 2])
        lock, event = multiprocessing.Lock(), multiprocessing.Event()
        class Progress:
            keeps = property(lambda self: lock.acquire(False))
            reads = later = property(lambda self: (count.value, pair[:], event.is_set()))
            writes = property(lambda self: setattr(count, "value", 0))
        subject = Progress()

        def after():
            inspector = Inspector(Formatter())
            node = inspector.root(subject)
            earlier = inspector.row(node.attribute("reads"), BARE).text
            count.value += 1
            event.set()
            later = inspector.row(node.attribute("later"), BARE).text
            inspector.close()
            return earlier, later, lock.acquire(False)
    """)
    assert (found["keeps"], found["reads"]) == ("True", "(7, [1, 2], False)")
    assert found["writes"].startswith("<not evaluated: Progress.writes uses shared memory")
    assert found["after"] == ["(7, [1, 2], False)", "(8, [1, 2], True)", True]


def test_a_writer_that_the_copys_lock_does_not_keep_out(members):
    """The two numbers are equal whenever the real lock is free."""
    found = members("""
        import multiprocessing, threading, time
        pair = multiprocessing.Array("i", 2)
        numbers = pair.get_obj()
        def count():
            while True:
                with pair:
                    numbers[:] = [numbers[0] + 1] * 2
                time.sleep(0.01)
        class Progress:
            @property
            def difference(self):
                with pair:
                    first = numbers[0]
                    while numbers[1] == first:
                        time.sleep(0.001)
                    return numbers[1] - first
        threading.Thread(target=count, daemon=True).start()
        subject = Progress()
    """)
    assert found["difference"].startswith("<not evaluated: Progress.difference ")
