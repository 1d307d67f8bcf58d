"""Django's and SQLAlchemy's values on SQLite show with no click, and looking at them leaves no trace."""

import pytest

pytestmark = [pytest.mark.linux, pytest.mark.libraries]

PROGRAM = """
import types

import django
from django.conf import settings
from django.db import connection, connections, models, transaction
from django.utils.functional import SimpleLazyObject
from sqlalchemy import Column, ForeignKey, Integer, String, create_engine, text
from sqlalchemy.orm import Session, declarative_base, relationship

database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "django.db"}
settings.configure(DEBUG=True, DATABASES={"default": database, "unopened": dict(database)})
django.setup()
class Author(models.Model):
    name = models.TextField()
    class Meta:
        app_label = "shop"
class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE)
    class Meta:
        app_label = "shop"
    def __str__(self):
        return f"by {self.author.name}"
with connection.schema_editor() as editor:
    editor.create_model(Author), editor.create_model(Book)

Base = declarative_base()
class Shelf(Base):
    __tablename__ = "shelf"
    id, label, boxes = Column(Integer, primary_key=True), Column(String), relationship("Box")
class Box(Base):
    __tablename__ = "box"
    id, shelf_id = Column(Integer, primary_key=True), Column(ForeignKey("shelf.id"))
    def __repr__(self):
        return f"Box({self.id})"
ENGINE = create_engine("sqlite:///alchemy.db")
with ENGINE.connect() as setup:
    setup.execute(text("PRAGMA journal_mode=WAL"))
Base.metadata.create_all(ENGINE)
IDLE, BUSY = Session(ENGINE), Session(ENGINE)

def view():
    book, books = Book.objects.get(), Book.objects.all()
    committed = Author.objects.using("unopened").values_list("name")
    request = types.SimpleNamespace(user=SimpleLazyObject(lambda: Author.objects.get(name="Bob")))
    expired = Shelf(label="top", boxes=[Box()])
    IDLE.add(expired), IDLE.commit()
    flushing, draft = Shelf(), Box()
    BUSY.add(flushing), BUSY.flush(), BUSY.add(draft)
    queries = len(connection.queries)
    queries += 0  # BREAK
    traces = {
        "query": len(connection.queries) > queries,
        "key": Book.author.is_cached(book),
        "results": books._result_cache is not None,
        "user": type(request.user._wrapped) is Author,
        "connection": connections["unopened"].connection is not None,
        "refresh": "label" in vars(expired),
        "flush": draft not in BUSY.new,
    }
    BUSY.commit()
    return [name for name, found in traces.items() if found]

Author.objects.create(name="Ann")
with transaction.atomic():
    Book.objects.create(author=Author.objects.create(name="Bob"))
    traces = view()
print("traces:", traces, Book.objects.count(), IDLE.query(Box).count())
"""


def test_orm_values(debug):
    """Django is inside a transaction with a rollback journal, and SQLAlchemy has a write-ahead log."""
    client = debug(PROGRAM)
    client.timeout = 30
    rows = client.locals()
    assert rows["book"].text.strip("<>") == "Book: by Bob"
    assert rows["books"].text.endswith("<QuerySet [<Book: by Bob>]>")
    assert rows["committed"].text.endswith("<QuerySet [('Ann',)]>")
    hovers = {
        "book.author.name": "Bob",
        "request.user.name": "Bob",
        "expired.label": "top",
        "expired.boxes": "[Box(1)]",
    }
    for expression, expected in hovers.items():
        assert client.evaluate(expression).text.rstrip("'").endswith(expected)
    assert "<not evaluated: Shelf.boxes " in client.evaluate("flushing.boxes").text
    assert client.finish() == 0
    assert client.wait_for_output(r"traces: (.*\d)\s")[1] == "[] 1 2"
