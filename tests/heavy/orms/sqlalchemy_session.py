"""A SQLAlchemy session with expired objects, in a transaction that has written."""

import json
import os

from sqlalchemy import Column, ForeignKey, Integer, String, create_engine, event, insert, select
from sqlalchemy.orm import Session, declarative_base, relationship

Base = declarative_base()
STATEMENTS = []


class Author(Base):
    __tablename__ = "author"
    id = Column(Integer, primary_key=True)
    name = Column(String(50))

    def __repr__(self):
        return f"<Author: {self.name}>"


class Book(Base):
    __tablename__ = "book"
    id = Column(Integer, primary_key=True)
    title = Column(String(50))
    author_id = Column(ForeignKey("author.id"))
    author = relationship(Author)

    def __repr__(self):
        return f"<Book: {self.title} by {self.author.name}>"


def work(session):
    session.execute(insert(Book).values(title="Uncommitted", author_id=1))
    book, *books = session.scalars(select(Book).order_by(Book.id))
    session.expire(book)
    queries = len(STATEMENTS)
    queries = len(STATEMENTS) - queries  # BREAK
    book.title = "Changed"
    session.commit()
    print("answer", book.author, len(books), "queries", queries, "rows", session.query(Book).count())


url, options = json.loads(os.environ["DATABASE"])["sqlalchemy"]
engine = create_engine(url, connect_args=options)
event.listen(engine, "before_cursor_execute", lambda *arguments: STATEMENTS.append(arguments[2]))
Base.metadata.create_all(engine)
with Session(engine) as first:
    ann = Author(name="Ann")
    first.add_all(Book(title=f"B{number}", author=ann) for number in range(3))
    first.commit()
del ann
work(Session(engine))
