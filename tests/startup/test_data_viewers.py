import pytest

pytestmark = pytest.mark.libraries

GET_ARRAY, TABLE_COMMAND = 143, 211
PROGRAM = """
    import numpy, pandas
    grid = numpy.arange(6).reshape(2, 3) + 700
    table = pandas.DataFrame({"city": ["Oslo", "Lima"], "size": [701, 702]})
    print("done")  # BREAK
"""


def pycharm_views(client):
    place = (client.stop.thread, client.frame.id)
    arrays = [client.request(GET_ARRAY, 0, 0, 2, 2, "%", *place, "FRAME", name, name) for name in ("grid", "table")]
    pages = [client.request(TABLE_COMMAND, *place, name, "SLICE", 0, 2, "%s") for name in ("grid", "table")]
    return arrays + pages


def vscode_views(client):
    """Its viewers define helpers through the console, and read their JSON back unabridged."""
    client.evaluate("def _rows(value):\n    return pandas.DataFrame(value).to_json(orient='split')", "repl")
    arguments = {"frameId": int(client.frame.id), "context": "repl", "format": {"rawString": True}}
    answers = [client.request("evaluate", expression=f"_rows({name})", **arguments) for name in ("grid", "table")]
    return [answer["body"]["result"] for answer in answers]


@pytest.mark.debuggers("debugpy", "pycharm")
def test_healthy_tables(debug, debugger, generous_limits):
    """The data viewers get the same answers as from the stock debugger, after the pane has shown the values."""
    views = vscode_views if debugger.kind == "debugpy" else pycharm_views
    answers = []
    for protected in (False, True):
        client = debug(PROGRAM, protected=protected)
        client.locals()
        answers.append(views(client))
    assert answers[1] == answers[0]
    assert all("701" in answer for answer in answers[1])
