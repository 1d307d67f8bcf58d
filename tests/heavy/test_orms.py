"""Stepping through a Django view and a SQLAlchemy session, on SQLite and on PostgreSQL, beside the stock debugger."""

import json
import re
import sys
import uuid
from pathlib import Path

import pytest

from harness.processes import run

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("generous_limits")]

PROGRAMS = Path(__file__).parent / "orms"
HOVERS = {
    "django_view": ("book.author.name", "request.user.username", "book.title"),
    "sqlalchemy_session": ("book.author.name", "book.title"),
}
# They show what earlier looks have loaded, which only the stock debugger keeps.
CACHES = ("_state", "_sa_instance_state", "__dict__")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path, postgres):
    """database() makes an empty one, and gives the variable that names it to a program."""

    def sqlite():
        path = str(tmp_path / uuid.uuid4().hex)
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": path}, (f"sqlite:///{path}", {})

    def postgresql():
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        options = {**psycopg.conninfo.conninfo_to_dict(postgres), "dbname": name}
        django = {"ENGINE": "django.db.backends.postgresql", "NAME": name, "OPTIONS": options}
        return django, ("postgresql+psycopg://", options)

    def create():
        made = sqlite() if request.param == "sqlite" else postgresql()
        return {"DATABASE": json.dumps(dict(zip(("django", "sqlalchemy"), made)))}

    create.kind = request.param
    return create


def start(debug, name, **options):
    client = debug(PROGRAMS / f"{name}.py", **options)
    client.timeout = 60
    return client


def step_through(client, name):
    """The text of the rows at the breakpoint and after a step, and the program's answer."""
    rows = {}
    for step in range(2):
        variables = client.locals()
        rows.update({(step, row.name): row for row in variables if row.name != "queries"})
        for parent in ("book", "books"):
            rows.update({(step, parent, row.name): row for row in client.children(variables[parent])})
        rows.update({(step, source): client.evaluate(source) for source in HOVERS[name]})
        client.step_over()
    assert client.finish() == 0
    texts = {key: re.sub(r"(0x| at )\w+|\S+ line \d+.*", "", row.text, flags=re.S) for key, row in rows.items()}
    return {key: text for key, text in texts.items() if key[-1] not in CACHES}, client.wait_for_output("answer .*")[0]


@pytest.mark.parametrize("name", HOVERS)
def test_rows_are_the_stock_debuggers_or_say_that_they_query(debug, database, name):
    true_answer = run(sys.executable, PROGRAMS / f"{name}.py", env=database()).stdout.strip()
    assert "queries 0" in true_answer
    stock, stock_answer = step_through(start(debug, name, protected=False, env=database()), name)
    assert "Ann" in stock[0, "book.author.name"]
    assert "queries 0" not in stock_answer
    for mode in ("snapshot", "guard"):
        for allow in ("", "database"):
            client = start(debug, name, env={**database(), "SAFEINSPECT_MODE": mode, "SAFEINSPECT_ALLOW": allow})
            rows, answer = step_through(client, name)
            different = {key: text for key, text in rows.items() if stock.get(key) != text}
            assert rows.keys() >= stock.keys()
            if allow or (mode, database.kind) == ("snapshot", "sqlite"):
                assert different == {}, (mode, allow)
            else:
                assert (0, "book.author.name") in different
                assert {key: text for key, text in different.items() if "queries the database" not in text} == {}
                assert client.output.count('allow = ["database"]') == 1
            assert allow or answer == true_answer
            assert "Abort" not in client.output


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_what_a_django_user_sees_and_clicks_with_a_server(debug, database, mode):
    client = start(debug, "django_view", env=database())
    rows = client.locals()
    assert 'FROM "shop_book" WHERE' in rows["query"].text
    assert all(f"Book(id={number + 1}, title='B{number}', author_id=1)" in rows["books"].text for number in range(3))
    assert "<Book: B0 by Ann>, <Book: B1 by Ann>" in client.click(client.children(rows["books"])["repr()"]).text
    user = client.click(client.find("request", "user"))
    assert "reader" in client.children(user)["username"].text
    assert "<QuerySet [<Author: Ann>]>" in client.evaluate("Author.objects.all()", "repl").text
    assert client.finish() == 0
    assert "Traceback" not in client.output
