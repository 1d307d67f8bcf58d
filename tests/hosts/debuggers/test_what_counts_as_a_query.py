"""Which refusals are a database's, and which of those neither a click nor `allow` may run."""

import pytest

pytestmark = pytest.mark.debuggers("debugpy")

AWAITED = "needs a query that has to be awaited"
EXPORTER = """
class Exporter:
    @property
    def report(self):
        with open("report.txt", "w") as file:
            return file.write("overwritten")
"""


@pytest.mark.parametrize("package", ["shop.redis", "psycopg"])
def test_a_package_that_is_only_named_like_a_driver(debug, mode, tmp_path, package):
    folder = tmp_path.joinpath(*package.split("."))
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text(EXPORTER)
    client = debug(
        f"""
        from {package} import Exporter
        exporter = Exporter()
        print("done")  # BREAK
        """,
        env={"SAFEINSPECT_ALLOW": "database"},
    )
    report = client.find("exporter", "report")
    assert report.lazy
    assert "database" not in report.text
    assert not (tmp_path / "report.txt").exists()
    client.click(report)
    assert (tmp_path / "report.txt").read_text() == "overwritten"


@pytest.mark.libraries
def test_the_socket_of_a_real_driver_is_a_databases(debug, mode):
    client = debug("""
        import redis, socket
        ours, server = socket.socketpair()

        class Cache:
            def __init__(self):
                self._connection = redis.Connection()
                self._connection._sock = ours

            @property
            def size(self):
                return self._connection.send_packed_command([b"DBSIZE"], check_health=False)

        cache = Cache()
        print("done")  # BREAK
    """)
    assert "Cache.size queries the database" in client.find("cache", "size").text


SQLALCHEMY = """
import asyncio
from sqlalchemy import Column, ForeignKey, Integer, String, create_engine
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, declarative_base, relationship

Base = declarative_base()

class User(Base):
    __tablename__ = "users"
    id, name, city = Column(Integer, primary_key=True), Column(String), Column(String)
    orders = relationship("Order")

    def __repr__(self):
        return f"User({self.city})"

class Order(Base):
    __tablename__ = "orders"
    id, user_id = Column(Integer, primary_key=True), Column(ForeignKey("users.id"))

def synchronous_user():
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    session = Session(engine)
    session.add(user := User(city="Rome"))
    session.commit()
    return session, user

def under_an_await(session, user):
    print("awaited")  # INSIDE

async def main():
    engine = create_async_engine("sqlite+aiosqlite://")
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    async with AsyncSession(engine) as session:
        session.add(User(id=1, name="ann", city="Oslo"))
        await session.commit()
        user = await session.get(User, 1)
        session.expire(user, ["city"])
        await session.run_sync(under_an_await, user)
        user.name = "bob"
        other_session, other = synchronous_user()
        await session.commit()  # OUTSIDE
        print("saved", (await session.get(User, 1)).name)
    await engine.dispose()

asyncio.run(main())
"""


@pytest.mark.libraries
@pytest.mark.parametrize("allowed", ["", "all"])
def test_what_an_async_session_has_not_loaded(debug, mode, generous_limits, allowed):
    client = debug(SQLALCHEMY.replace("OUTSIDE", "BREAK"), env={"SAFEINSPECT_ALLOW": allowed})
    user = client.find("user")
    rows = client.children(user)
    for row in (user, rows["orders"], rows["city"], client.evaluate("user.orders")):
        assert AWAITED in row.text
        assert not row.lazy
    assert "bob" in rows["name"].text
    assert "repr()" not in rows
    city = client.find("other", "city")
    assert "Rome" in (client.click(city) if city.lazy else city).text
    assert client.finish() == 0
    assert "saved bob" in client.output
    assert "User.orders waits for a click" not in client.output


@pytest.mark.libraries
def test_a_query_inside_run_sync_can_be_clicked(debug, mode, generous_limits):
    client = debug(SQLALCHEMY.replace("INSIDE", "BREAK"))
    assert "Oslo" in client.click(client.find("user", "city")).text
    assert client.finish() == 0
    assert "saved bob" in client.output


DJANGO = """
import asyncio, django
from django.conf import settings
from django.db import connection, models

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}})
django.setup()

class Author(models.Model):
    class Meta:
        app_label = "shop"

class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE)
    class Meta:
        app_label = "shop"

with connection.schema_editor() as editor:
    editor.create_model(Author), editor.create_model(Book)
Book.objects.create(author=Author.objects.create())

async def view(book):
    print("done")  # BREAK

asyncio.run(view(Book.objects.get()))
"""


@pytest.mark.libraries
def test_django_in_an_event_loop_offers_no_click(debug, mode, generous_limits):
    client = debug(DJANGO)
    author = client.find("book", "author")
    # A copy gets as far as Django's own error, which reads as in the stock debugger.
    assert (AWAITED if mode == "guard" else "Traceback") in author.text
    assert not author.lazy
    assert client.finish() == 0
    assert "waits for a click" not in client.output


@pytest.mark.libraries
def test_django_that_is_told_to_query_in_an_event_loop(debug, mode, generous_limits):
    client = debug(DJANGO, env={"DJANGO_ALLOW_ASYNC_UNSAFE": "1", "SAFEINSPECT_ALLOW": "database"})
    assert "Author object (1)" in client.find("book", "author").text
