"""Database drivers, and the objects that stand for a query."""

_SQLALCHEMY = "sqlalchemy.engine.base:Connection"
# A socket or a file that is used from one of these modules or packages is a database's. A program may have a package
# of its own under such a name, so each comes with a landmark: a class that only the real driver has, and always loads.
DRIVERS = {
    "django.db.backends": "django.db.backends.base.base:BaseDatabaseWrapper",
    **dict.fromkeys(("sqlalchemy.engine", "sqlalchemy.pool", "sqlalchemy.dialects"), _SQLALCHEMY),
    "peewee": "peewee:CursorWrapper",
    "psycopg": "psycopg.pq:ConnStatus",
    "psycopg2": "psycopg2._psycopg:connection",
    "pg8000": "pg8000.core:CoreConnection",
    "asyncpg": "asyncpg.protocol.protocol:Protocol",
    "pymysql": "pymysql.protocol:MysqlPacket",
    "MySQLdb": "MySQLdb._mysql:connection",
    "mysql.connector": "mysql.connector.abstracts:MySQLConnectionAbstract",
    "oracledb": "oracledb.base_impl:BaseConnImpl",
    "pymongo": "pymongo.topology_description:TopologyDescription",
    "redis": "redis.connection:UnixDomainSocketConnection",
    "cassandra": "cassandra.protocol:QueryMessage",
    "clickhouse_driver": "clickhouse_driver.protocol:ClientPacketTypes",
    "neo4j": "neo4j.exceptions:Neo4jError",
}
# Classes of unevaluated queries, and the attribute whose `str` is the SQL and takes no query.
SQL_ATTRIBUTES = {"django.db.models.query:QuerySet": "query"}
# Methods that always query a server, and take a lock first. A copy that stops before them can try the next value too.
SERVER_QUERIES = ("psycopg:Cursor.execute",)

# Django refuses a query that comes through these while an event loop runs on the thread, unless the variable is set.
DJANGO_QUERY_MODULES = ("django.db.models", "django.db.backends.base.base")
DJANGO_ASYNC_OVERRIDE = "DJANGO_ALLOW_ASYNC_UNSAFE"
# This table's keys are weak references to each session, connection and engine that has an asynchronous counterpart.
SQLALCHEMY_ASYNC_TARGETS = "sqlalchemy.ext.asyncio.base:ReversibleProxy._proxy_objects"
# They can query only in a greenlet of this class, which an `await` starts. Anywhere else they raise this error.
SQLALCHEMY_GREENLET = "_AsyncIoGreenlet"
SQLALCHEMY_NOT_AWAITED = "sqlalchemy.exc:MissingGreenlet"
