"""Prints what SQLAlchemy and psycopg learn of schema.sql, and then use it. The argument is a database's URL."""

import sys
from decimal import Decimal

import psycopg
import sqlalchemy as sa
from psycopg.types import TypeInfo
from sqlalchemy import orm
from sqlalchemy.schema import CreateIndex, CreateTable

engine = sa.create_engine(sys.argv[1].replace("postgres:", "postgresql+psycopg:", 1))
inspector = sa.inspect(engine)
print("shop" in inspector.get_schema_names(), inspector.has_table("orders"), inspector.has_table("nothing"))
print(inspector.has_sequence("tickets"), inspector.has_index("orders", "orders_customer"), inspector.has_schema("shop"))
for names in "table", "view", "materialized_view", "sequence", "foreign_table", "temp_table":
    print(names, sorted(getattr(inspector, f"get_{names}_names")()))
print(inspector.get_enums(), inspector.get_domains(), "placed IS NULL" in inspector.get_view_definition("open_orders"))
for schema, table in (None, "orders"), (None, "open_orders"), (None, "totals"), ("shop", "Lines"):
    for part in "columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints", "table_comment":
        print(table, part, getattr(inspector, f"get_{part}")(table, schema))

metadata = sa.MetaData()
metadata.reflect(engine, schema="shop")
lines = metadata.tables["shop.Lines"]
print(CreateTable(lines).compile(engine), *(CreateIndex(index).compile(engine) for index in lines.indexes))

orders = sa.Table("orders", metadata, autoload_with=engine)
with engine.begin() as connection:
    connection.execute(orders.insert(), [{"customer": "ann", "amount": Decimal("1.5"), "meta": {"a": 1}, "tags": ["x"]}])
    print(connection.execute(sa.select(orders.c["id", "amount", "meta", "tags"]).limit(5)).all())


class Base(orm.DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    name: orm.Mapped[str] = orm.mapped_column(sa.String(40), index=True, comment="As others see it")


with engine.begin() as connection:
    Base.metadata.create_all(connection)
    Base.metadata.create_all(connection)  # it must find the table that it has not yet committed
    print(sa.inspect(connection).get_columns("users"))
with orm.Session(engine) as session:
    session.add_all([User(name="a"), User(name="b")])
    session.commit()
    session.get(User, 1).name = "z"
    session.delete(session.get(User, 2))
    session.commit()
    print([(user.id, user.name) for user in session.scalars(sa.select(User))])
Base.metadata.drop_all(engine)

with psycopg.connect(sys.argv[1]) as connection:
    print(TypeInfo.fetch(connection, "jsonb"), TypeInfo.fetch(connection, "hstore"))
    with connection.cursor().copy("COPY orders (customer, quantity) FROM STDIN") as copy:
        copy.write_row(("b", 2))
    connection.cursor().executemany("INSERT INTO orders (customer) VALUES (%s)", [("c",), ("d",)])
    with connection.cursor("named") as cursor:
        cursor.execute("SELECT id, customer FROM orders WHERE id > %s ORDER BY id", [1])
        print(cursor.fetchmany(2), cursor.fetchall())
    print(connection.execute("SELECT amount, meta FROM orders WHERE id = ANY(%s)", [[1]], prepare=True, binary=True).fetchall())
