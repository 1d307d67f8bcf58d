"""Database drivers, and the objects that stand for a query."""

# Parts of the paths of source files. A socket or a file that is used from one of these is a database's.
DRIVER_PATHS = (
    *("/django/db/backends/", "/sqlalchemy/engine/", "/sqlalchemy/pool/", "/sqlalchemy/dialects/", "/peewee.py"),
    *("/psycopg/", "/psycopg2/", "/pg8000/", "/asyncpg/", "/pymysql/", "/MySQLdb/", "/mysql/connector/"),
    *("/oracledb/", "/pymongo/", "/redis/", "/cassandra/", "/clickhouse_driver/", "/neo4j/"),
)
# Classes of unevaluated queries, and the attribute whose `str` is the SQL and takes no query.
SQL_ATTRIBUTES = {"django.db.models.query.QuerySet": "query"}
# Methods that always query a server, and take a lock first. A copy that stops before them can try the next value too.
SERVER_QUERIES = ("psycopg:Cursor.execute",)
