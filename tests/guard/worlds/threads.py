"""Other threads keep running during the look, as they do in PyCharm.

The worker polls, but it acts only when the getter has asked for a round, and the getter waits until that round is over.
So timing decides how long a run takes and never how it ends.
"""

import collections
import sys
import threading
import time

from worlds import BaseWorld

STATEMENTS = """
w.request(); w.worker.meet(w.sleep)
w.request(); w.worker.meet(w.time_out_on_a_lock)
w.request(); w.worker.meet(w.read_a_file)
w.request(); w.worker.meet(w.compute)
w.request(); w.worker.meet_at_the_gate()
w.request(); w.wake_the_listener()
w.request(); w.worker.meet(w.sleep); w.items.append(w.replies.pop(w.last_request))
w.is_busy = True; w.worker.meet(w.sleep); w.is_busy = False
w.is_busy = True; w.worker.meet(w.compute); w.is_busy = False
w.results.update(w.slowly([('first', 1), ('last', 2)], w.sleep))
w.results.update(w.slowly([('first', 1), ('last', 2)], w.compute))
w.history.extend(w.slowly('ab', w.sleep))
w.history.append('a'); w.worker.meet(w.sleep); w.history.append('b')
w.members.update(w.slowly([1, 2], w.time_out_on_a_lock))
w.request()
w.history.append('a')
"""
MOMENT = 0.0002
MOST_PAUSES = 200


class Worker:
    def __init__(self, do_round):
        self.asked = self.answered = None
        self.is_wanted = True
        self.gate = threading.Lock()
        self.gate.acquire()
        self.thread = threading.Thread(target=self.poll, args=(do_round,), daemon=True)
        self.thread.start()

    def poll(self, do_round):
        while self.is_wanted:
            asked = self.asked
            if asked is not self.answered:
                do_round()
                self.answered = asked
                if asked == ["open the gate"]:
                    self.gate.release()
            time.sleep(MOMENT)

    def meet(self, pause):
        """Have the worker do one round. Meanwhile `pause` is this thread's way to let go of the GIL."""
        self.asked = asked = []
        for _ in range(MOST_PAUSES):
            if self.answered is asked:
                return
            pause()
        # A guard may keep the GIL through a busy loop, and then only a sleep lets the worker in.
        while self.answered is not asked:
            time.sleep(MOMENT)

    def meet_at_the_gate(self):
        self.asked = ["open the gate"]
        self.gate.acquire()

    def end(self):
        self.is_wanted = False
        self.thread.join()


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        self.last_request, self.requests, self.replies = 0, collections.deque(), {}
        self.is_busy = self.was_seen_busy = self.has_added = False
        self.results, self.history, self.members = {"older": 0}, ["older"], {0}
        self.held, self.bell, self.heard = threading.Lock(), threading.Lock(), []
        self.held.acquire(), self.bell.acquire()
        # A short interval hands the GIL over even in a short busy loop.
        self.cleanup.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(MOMENT)
        self.worker = Worker(self.do_round)
        self.cleanup.callback(self.worker.end)
        listener = threading.Thread(target=self.listen, daemon=True)
        listener.start()
        self.cleanup.callback(listener.join)
        self.cleanup.callback(self.wake_the_listener)

    def do_round(self):
        """The worker acts on what the getter wrote, and adds its own items once. A second round changes nothing."""
        while self.requests:
            number = self.requests.popleft()
            self.replies[number] = f"reply {number}"
        self.was_seen_busy |= self.is_busy
        if not self.has_added:
            self.has_added = True
            self.results["the worker's"] = 3
            self.history.append("the worker's")
            self.members.add(3)

    def listen(self):
        self.bell.acquire()
        self.heard.append(self.last_request)

    def wake_the_listener(self):
        if not self.heard:
            self.bell.release()
        while not self.heard:
            self.sleep()

    def request(self):
        self.last_request += 1
        self.requests.append(self.last_request)

    def slowly(self, items, pause):
        """The worker gets its round in the middle of the one operation that takes these items."""
        yield items[0]
        self.worker.meet(pause)
        yield items[1]

    def sleep(self):
        time.sleep(MOMENT)

    def time_out_on_a_lock(self):
        self.held.acquire(timeout=MOMENT)

    def read_a_file(self):
        with open(__file__, "rb") as file:
            file.read()

    def compute(self):
        return self.count * 2 + 1

    def before_undo(self):
        self.worker.meet(self.sleep)

    def observe(self):
        self.worker.meet(self.sleep)
        return {
            **super().observe(),
            "requests": (self.last_request, self.requests, self.replies, self.heard),
            "busy": (self.is_busy, self.was_seen_busy),
            "shared containers": (self.results, self.history, sorted(self.members)),
            "gate": self.worker.gate.locked(),
            "switch interval": round(sys.getswitchinterval(), 5),
        }
