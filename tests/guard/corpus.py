"""Everyday objects of real libraries. Each function makes a fresh one, with what the program goes on to do with it."""

import argparse
import concurrent.futures
import configparser
import csv
import email.message
import fractions
import functools
import inspect
import io
import ipaddress
import logging
import pathlib
import queue
import tempfile
import types
import urllib.parse
import uuid
import zipfile
from unittest import mock

STANDARD, LIBRARIES = {}, {}


def standard(make):
    STANDARD[make.__name__] = make
    return make


def library(make):
    LIBRARIES[make.__name__] = make
    return make


@standard
def csv_reader():
    reader = csv.DictReader(line for line in ["name", "ada", "bob"])
    return reader, lambda: list(reader)


@standard
def config_section():
    parser = configparser.ConfigParser()
    parser.read_string("[job]\ndry_run = yes")
    return parser["job"], lambda: dict(parser["job"])


@standard
def path():
    value = pathlib.PurePosixPath("a/b/c.tar.gz")
    return value, lambda: (str(value), value.suffixes, value.parent.parts)


@standard
def network():
    value = ipaddress.ip_network("10.0.0.0/30")
    return value, lambda: (list(value), value.broadcast_address, value.is_private)


@standard
def logger():
    value = logging.Logger("corpus", logging.INFO)
    return value, lambda: (value.isEnabledFor(logging.DEBUG), value.getEffectiveLevel())


@standard
def message():
    value = email.message.EmailMessage()
    value["To"] = "Ada <ada@example.org>"
    value.set_content("text")
    return value["To"], value.as_string


@standard
def archive():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as value:
        value.writestr("a/b.txt", "text")
    value = zipfile.ZipFile(data)
    return zipfile.Path(value, "a/b.txt"), lambda: value.read("a/b.txt")


@standard
def url():
    value = urllib.parse.urlsplit("https://ada:secret@example.org:8443/x?q=1")
    return value, lambda: (value.hostname, value.port)


@standard
def magic_mock():
    value = mock.MagicMock(name="sender")
    value.send("hello")
    return value, lambda: (value.mock_calls, value.call_count)


@standard
def future():
    value = concurrent.futures.Future()
    return value, lambda: (value.set_result(1), value.result())


@standard
def job_queue():
    value = queue.Queue()
    value.put("job")
    return value, value.get_nowait


@standard
def spooled_file():
    value = tempfile.SpooledTemporaryFile(100)  # noqa: SIM115
    value.write(b"payload"), value.seek(0)
    return value, lambda: (value.read(), value.close())


@standard
def small_values():
    signature = inspect.signature(csv.DictReader)
    value = argparse.Namespace(third=fractions.Fraction(1, 3), key=uuid.UUID(int=1), signature=signature)
    return value, lambda: repr(value)


@functools.cache
def django_models():
    import django
    from django.conf import settings

    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    settings.configure(DATABASES={"default": database}, ALLOWED_HOSTS=["*"], SECRET_KEY="k")
    django.setup()
    from django.db import connection, models

    class Author(models.Model):
        name = models.CharField(max_length=50)

        class Meta:
            app_label = "shop"

    class Book(models.Model):
        title = models.CharField(max_length=50)
        author = models.ForeignKey(Author, models.CASCADE)

        class Meta:
            app_label = "shop"

    with connection.schema_editor() as editor:
        editor.create_model(Author), editor.create_model(Book)
    Book.objects.create(title="B", author=Author.objects.create(name="Ann"))
    return Book


@library
def django_form():
    django_models()
    from django import forms

    class SignUp(forms.Form):
        name = forms.CharField()
        age = forms.IntegerField(min_value=18)

    form = SignUp({"name": "ada", "age": "3"})
    return form, lambda: (form.is_valid(), sorted(form.errors), form.cleaned_data, form.changed_data)


@library
def django_request():
    django_models()
    from django.test import RequestFactory

    request = RequestFactory().post("/x?q=1", {"event": "paid"}, HTTP_COOKIE="a=1")
    return request, lambda: (request.POST.dict(), request.GET.dict(), request.COOKIES)


@library
def django_response():
    django_models()
    from django.http import JsonResponse

    response = JsonResponse({"a": 1})
    return response, response.serialize


@library
def django_model():
    book = django_models().objects.get()
    return book, lambda: (book.title, book.author.name)


@library
def django_query():
    books = django_models().objects.filter(title="B")
    return books, lambda: [book.title for book in books]


@library
def django_lazy_object():
    from django.utils.functional import SimpleLazyObject

    user = SimpleLazyObject(lambda: types.SimpleNamespace(name="ada"))
    return user, lambda: user.name


@functools.cache
def sqlalchemy_models():
    from sqlalchemy import Column, ForeignKey, Integer, String
    from sqlalchemy.orm import declarative_base, relationship

    base = declarative_base()

    class User(base):
        __tablename__ = "users"
        id = Column(Integer, primary_key=True)
        name = Column(String)
        notes = relationship("Note")

        def __repr__(self):
            return f"User({self.id}, {self.name!r})"

    class Note(base):
        __tablename__ = "notes"
        id = Column(Integer, primary_key=True)
        user_id = Column(ForeignKey("users.id"))

    return base, User, Note


def sqlalchemy_session_with_work():
    from sqlalchemy import create_engine
    from sqlalchemy.orm import Session

    base, user_class, note_class = sqlalchemy_models()
    engine = create_engine("sqlite://")
    base.metadata.create_all(engine)
    session, user = Session(engine), user_class(name="ada")
    session.add(user), session.flush(), session.add(note_class(user_id=1))

    def go_on():
        session.commit()
        return user.name, len(user.notes), session.close(), engine.dispose()

    return session, user, go_on


@library
def sqlalchemy_session():
    session, _, go_on = sqlalchemy_session_with_work()
    return session, go_on


@library
def sqlalchemy_model():
    return sqlalchemy_session_with_work()[1:]


@library
def sqlalchemy_connection():
    session, _, go_on = sqlalchemy_session_with_work()
    return session.connection(), go_on


@library
def sqlalchemy_statement():
    from sqlalchemy import select

    user_class = sqlalchemy_models()[1]
    statement = select(user_class).where(user_class.name == "ada")
    return statement, lambda: (str(statement), statement.selected_columns.keys())


@library
def werkzeug_request():
    from werkzeug.wrappers import Request

    request = Request.from_values("/x?q=1", method="POST", data={"event": "paid"}, headers={"Cookie": "a=1"})
    return request, lambda: (request.get_data(), request.args.to_dict(), request.url)


@library
def werkzeug_response():
    from werkzeug.wrappers import Response

    response = Response("text", headers={"Cache-Control": "max-age=5"})
    return response, lambda: (response.get_data(), list(response.headers))


@library
def requests_response():
    import requests
    import urllib3

    response = requests.Response()
    response.status_code, response.url, response.encoding = 200, "https://example.org/", "utf-8"
    response.raw = urllib3.HTTPResponse(io.BytesIO(b"payload"), preload_content=False)
    return response, lambda: response.content


@library
def requests_request():
    import requests

    request = requests.Request("POST", "https://example.org/x", params={"q": 1}, json={"a": 1}).prepare()
    return request, lambda: (request.path_url, request.body)


@library
def pydantic_model():
    import pydantic

    class Order(pydantic.BaseModel):
        prices: list[int]

        @pydantic.computed_field
        @functools.cached_property
        def total(self) -> int:
            return sum(self.prices)

    order = Order(prices=[1, 2])
    return order, lambda: (order.prices.append(3), order.model_dump())


@library
def networkx_graph():
    import networkx

    graph = networkx.path_graph(4, networkx.DiGraph)
    return graph, lambda: (graph.add_edge(3, 0), list(graph.edges), dict(graph.degree), list(graph.pred[0]))


@library
def pandas_frame():
    import pandas

    table = pandas.DataFrame({"city": ["Oslo", "Lima"], "size": [1, 2]})
    return table, lambda: (table.to_dict(), table.index.is_unique)


@library
def pandas_index():
    import pandas

    index = pandas.Index([3, 1, 2])
    return index, lambda: (index.get_loc(1), index.is_monotonic_increasing)
