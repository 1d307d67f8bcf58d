"""Looking at the objects of real libraries changes nothing, where the stock debugger does."""

import pytest

from harness import walk

pytestmark = pytest.mark.libraries

PROGRAM = """
import functools, io, types
from unittest import mock

import django, lazy_object_proxy, requests, urllib3, wrapt
from django.conf import settings
from django.db import connection, models
from django.utils.functional import SimpleLazyObject
from sqlalchemy import Column, ForeignKey, Integer, create_engine
from sqlalchemy.orm import Session, declarative_base, relationship
from werkzeug.local import LocalProxy
from werkzeug.wrappers import Request

settings.configure(DEBUG=True, DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
django.setup()
class Note(models.Model):
    class Meta:
        app_label = "demo"
with connection.schema_editor() as editor:
    editor.create_model(Note)

Base = declarative_base()
class Shelf(Base):
    __tablename__ = "shelf"
    id = Column(Integer, primary_key=True)
    books = relationship("Book")
class Book(Base):
    __tablename__ = "book"
    id = Column(Integer, primary_key=True)
    shelf_id = Column(ForeignKey("shelf.id"))
SESSION, DRAFT = Session(create_engine("sqlite://")), Book()
Base.metadata.create_all(SESSION.get_bind())

class Basket:
    prices = ()
    @functools.cached_property
    def total(self):
        return sum(self.prices)

STATE = {"name": "anonymous"}

def main():
    response = requests.Response()
    response.raw = urllib3.HTTPResponse(io.BytesIO(b"payload"), preload_content=False)
    request = Request.from_values(method="POST", data={"event": "paid"})
    user = SimpleLazyObject(lambda: types.SimpleNamespace(**STATE))
    config = lazy_object_proxy.Proxy(lambda: dict(STATE))
    notes, shelf, sender, basket = Note.objects.all(), Shelf(), mock.MagicMock(), Basket()
    wrapped, half_built = wrapt.ObjectProxy(Basket()), wrapt.ObjectProxy.__new__(wrapt.ObjectProxy)
    unbound = LocalProxy(lambda: STATE["missing"])
    SESSION.add(shelf), SESSION.flush(), SESSION.add(DRAFT)
    queries = len(connection.queries)
    STATE["name"], Basket.prices = "member", (5,)  # BREAK
    unchanged = {
        "requests": response.raw.read() == b"payload",
        "werkzeug": request.get_data() == b"event=paid",
        "django-lazy": user.name == "member",
        "django-query": len(connection.queries) == queries,
        "lazy-object-proxy": config["name"] == "member",
        "sqlalchemy": DRAFT in SESSION.new,
        "cached_property": basket.total == 5,
        "wrapt": wrapped.total == 5,
        "mock": not sender.mock_calls,
    }
    print("changed:", *(name for name, same in unchanged.items() if not same), ".")
main()
"""
OPENED = ("response", "request", "user", "config", "notes", "shelf", "sender", "basket", "wrapped")


def changes_after_looking(client):
    client.timeout = 30
    rows = walk(client, client.locals(), depth=1, skip=lambda row: row.name not in OPENED)
    assert client.finish() == 0
    return rows, set(client.wait_for_output(r"changed:(.*)\.")[1].split())


def test_nothing_changes(debug, mode):
    """And pure values are shown with no click."""
    rows, changed = changes_after_looking(debug(PROGRAM))
    assert changed == set()
    assert "payload" in rows["response", "content"].text
    assert rows["basket", "total"].text.endswith("0")
    assert rows["half_built",].type == "ObjectProxy"
    assert ("unbound",) in rows


def test_the_stock_debugger_changes_them(debug):
    """The control. Only PyCharm calls len() on a mock."""
    program = PROGRAM.replace("wrapt.ObjectProxy.__new__(wrapt.ObjectProxy)", "None").replace('STATE["missing"]', "1")
    _, changed = changes_after_looking(debug(program, protected=False))
    assert changed >= {
        "requests",
        "werkzeug",
        "django-lazy",
        "django-query",
        "lazy-object-proxy",
        "sqlalchemy",
        "wrapt",
    }
