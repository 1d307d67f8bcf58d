"""The waits that are taken out of the debugger's link."""

import sysconfig

import pytest

from harness.clients import Program, Setup

OPTION = """
import pydevd, socket
link = pydevd.get_global_debugger().writer.sock
print("option", bool(link.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)))  # BREAK
"""


@pytest.mark.parametrize(("setting", "is_set"), [(None, True), ("false", False)])
def test_the_socket_option_is_set_unless_it_is_to_be_left_alone(debug, setting, is_set):
    client = debug(OPTION, env={"SAFEINSPECT_TCP_NODELAY": setting})
    assert client.finish() == 0
    assert f"option {is_set}" in client.stdout


@pytest.mark.debuggers("pycharm")
def test_a_request_wakes_the_paused_thread(debug):
    """The debugger's poll is made to last an hour, so nothing else can."""
    client = debug("""
        import pydevd, safeinspect, time
        safeinspect.uninstall()
        poller = type(pydevd.get_global_debugger())._do_wait_suspend
        assert 0.01 in poller.__code__.co_consts and poller.__globals__["time"] is time
        constants = tuple(3600 if each == 0.01 else each for each in poller.__code__.co_consts)
        poller.__code__ = poller.__code__.replace(co_consts=constants)
        safeinspect.install()
        def main():
            first = 1  # BREAK
            second = 2
        main()
    """)
    client.step_over()
    assert client.find("first").text == "1"
    assert client.finish() == 0


@pytest.mark.libraries
@pytest.mark.debuggers("pycharm")
def test_a_pause_lets_greenlets_run_where_the_debuggers_own_sleep_does(debugger, new_client, write):
    """Patched before the debugger is loaded, its reader and its writer are greenlets of the paused thread."""
    path = write(f"""
        import sys
        sys.path.append({sysconfig.get_path("purelib")!r})
        from gevent import monkey
        monkey.patch_all()
        import pydevd_pycharm
        def main():
            answer = 42
            pydevd_pycharm.settrace("127.0.0.1", port=int(sys.argv[1]))
            print(answer)
        main()
    """)
    client = new_client()
    client.spawn(Program(path, [debugger.python], [str(client.port)]))
    client.accept(Setup())
    client.wait_for_stop()
    assert client.locals()["answer"].text == "42"
    client.resume()
    client.wait_for_output("42")  # Even the stock debugger never lets this program end.
