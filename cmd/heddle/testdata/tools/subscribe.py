"""Follows the table t with psycopg and with SQLAlchemy, and prints each change. The argument is a database's URL."""

import sys

import psycopg
import sqlalchemy as sa

with psycopg.connect(sys.argv[1], autocommit=True) as reader, psycopg.connect(sys.argv[1], autocommit=True) as writer:
    changes = reader.cursor().stream("SUBSCRIBE (SELECT a FROM t WHERE a > %s)", [0])
    print(*next(changes)[1:])
    writer.execute("INSERT INTO t VALUES (2)")
    print(*next(changes)[1:])
    changes.close()

with sa.create_engine(sys.argv[1].replace("postgres:", "postgresql+psycopg:", 1)).connect() as connection:
    connection.execute(sa.text("DECLARE c CURSOR FOR SUBSCRIBE t WITH (snapshot = false)"))
    connection.execute(sa.text("DELETE FROM t WHERE a = 1"))
    connection.commit()
    print(*connection.execute(sa.text("FETCH ALL FROM c")).one()[1:])
