"""A look sends nothing to a real PostgreSQL server."""

import pytest

pytestmark = pytest.mark.usefixtures("generous_limits")

PROGRAM = """
import os, uuid
import django, psycopg
from django.conf import settings
from django.db import connection, models, transaction
from sqlalchemy import Column, ForeignKey, Integer, create_engine, text
from sqlalchemy.orm import Session, declarative_base, relationship

observer = psycopg.connect(os.environ["SERVER"], autocommit=True)
name = "test_" + uuid.uuid4().hex
observer.execute(f"CREATE DATABASE {name}")
server = {**psycopg.conninfo.conninfo_to_dict(os.environ["SERVER"]), "dbname": name}

database = dict(ENGINE="django.db.backends.postgresql", NAME=name, OPTIONS=server)
settings.configure(DATABASES={"default": database})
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
engine = create_engine("postgresql+psycopg://", connect_args=server)
Base.metadata.create_all(engine)
SESSION = Session(engine)

def activity():
    query = "SELECT pid, state, query, query_start FROM pg_stat_activity WHERE datname = %s AND usesysid > 0 ORDER BY 1"
    return observer.execute(query, [name]).fetchall()

def main():
    with transaction.atomic():
        Note.objects.create()
        notes, shelf = Note.objects.all(), Shelf()
        SESSION.add(shelf), SESSION.flush(), SESSION.add(Book())
        before = activity()
        quiet = len(before) == 2 and activity() == before  # BREAK
        Note.objects.create()
    SESSION.commit()
    print("quiet", quiet, "notes", len(notes), "books", SESSION.scalar(text("SELECT count(*) FROM book")))
main()
"""


def test_the_server_sees_no_query_and_open_transactions_go_on(debug, postgres):
    """With Django and with SQLAlchemy."""
    client = debug(PROGRAM, env={"SERVER": postgres})
    assert client.find("notes").text.startswith("<not evaluated: QuerySet.__")
    assert "queries the database" in client.find("notes", "repr()").text
    assert client.find("shelf", "books").text.startswith("<not evaluated: Shelf.books queries the database")
    assert client.find("shelf", "id").text.endswith("1")
    assert client.finish() == 0
    assert "quiet True notes 2 books 1" in client.stdout


@pytest.mark.debuggers("debugpy")
def test_the_stock_debugger_sends_queries(debug, postgres):
    """The control."""
    client = debug(PROGRAM, protected=False, env={"SERVER": postgres})
    client.expand("shelf")
    assert client.finish() == 0
    assert "quiet False" in client.stdout
