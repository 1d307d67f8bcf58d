"""Stepping through a request in the workers of real servers, whose masters watch their children."""

import os
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.clients import Setup, marked_breakpoints

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("generous_limits")]

SITE = """
import ctypes, os

class Cart:
    items = 0
    crashes = property(lambda self: ctypes.string_at(0))
    def __repr__(self):
        return f"Cart({self.items})"

def handle(request):
    cart = Cart()
    cart.items += 1  # BREAK
    cart.items += 1
    cart.items += 1
    return f"{cart.items} {os.getpid()}".encode()

def wsgi(environ, start_response):
    start_response("200 OK", [])
    return [handle(environ)]

async def asgi(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": handle(scope)})
"""
GUNICORN = "from gunicorn.app.wsgiapp import run\nsys.argv[1:] = ['-b', 'fd://%d' % listener, '-t', '300', {}]\nrun()"
SERVERS = {
    "gunicorn": GUNICORN.format("'shop:wsgi'"),
    "gunicorn-threads": GUNICORN.format("'--threads', '2', 'shop:wsgi'"),
    "uvicorn": "import uvicorn\nuvicorn.run('shop:asgi', fd=listener, lifespan='off', reload=True)",
}
LAUNCHER = """
import multiprocessing.resource_tracker, os, socket, sys
if __name__ == "__main__":
    server = socket.create_server(("127.0.0.1", 0))
    print("port", server.getsockname()[1], "open", flush=True)
    listener = server.detach()
    multiprocessing.resource_tracker.getfd = lambda: os.pipe()[1]  # so that the worker is the only child
    exec({!r})
"""


def fetch(port):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}", timeout=60
    ) as reply:
        return reply.read().decode().split()


def join_child(master, debugger, new_client, setup):
    if debugger.kind != "debugpy":
        return master.accept_subprocess(setup)
    announcement, child = master.wait_for_event("debugpyAttach"), new_client()
    child.attach(announcement["connect"]["port"], setup, announcement)
    return child


@pytest.mark.parametrize("server", SERVERS)
def test_a_worker_can_be_stepped_through(debug, debugger, new_client, write, server):
    """It survives a crash at each step, and answers this request and the next."""
    setup = Setup(marked_breakpoints(write(SITE, "shop.py")))
    following = {"subProcess": True} if debugger.kind == "debugpy" else ["--multiprocess"]
    master = debug(LAUNCHER.format(SERVERS[server]), options=following, wait=False)
    port = int(master.wait_for_output(r"port (\d+) open")[1])
    worker = join_child(master, debugger, new_client, setup)
    answers = []
    with ThreadPoolExecutor(1) as browser:
        for _ in range(2):
            answer = browser.submit(fetch, port)
            worker.wait_for_stop()
            for step in range(3):
                assert worker.find("cart").text.endswith(f"Cart({step})")
                assert worker.find("cart", "crashes").text.startswith("<crash: SIGSEGV")
                assert worker.expand("request")
                worker.step_over()
            worker.resume()
            answers.append(answer.result())
    assert answers[0] == answers[1]
    assert answers[0][0] == "3"
    assert "safeinspect:" not in master.output + worker.output
    os.kill(master.pid, signal.SIGTERM)
    assert master.finish() == 0
