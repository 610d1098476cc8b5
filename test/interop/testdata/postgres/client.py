"""Drives Sluice with psycopg, pandas and SQLAlchemy. Its argument is the server's URL."""

import datetime as dt
import sys
import threading
from decimal import Decimal

import pandas as pd
import psycopg
import sqlalchemy
from psycopg.types.json import Json

URL = sys.argv[1]


def expect(got: object, want: object) -> None:
    assert got == want, f"got {got!r}, want {want!r}"


def values(conn: psycopg.Connection) -> None:
    conn.execute("""CREATE STREAM things (k BIGINT KEY, ok BOOLEAN, x DOUBLE, price DECIMAL(9, 2), name STRING, raw BYTES,
        day DATE, clock TIME, seen TIMESTAMP, sizes ARRAY<INT>, place STRUCT<city STRING>)
        WITH (KAFKA_TOPIC = 'things', VALUE_FORMAT = 'JSON', PARTITIONS = 1)""")
    seen = dt.datetime(2031, 4, 5, 6, 7, 8, 9000, dt.timezone(dt.timedelta(hours=2)))
    row = (True, 0.1, Decimal("12.50"), "it's \\ %s é", b"\0\xff", dt.date(1969, 7, 20), dt.time(23, 59, 1), seen, [1, None, 3])
    for k, marker in enumerate(["%t", "%b"]):
        conn.execute(f"INSERT INTO things VALUES ({', '.join([marker] * 11)})".encode(), (k, *row, Json({"city": "Oslo"})))
        for binary in (False, True):
            found = conn.execute("SELECT * FROM things WHERE k = %s", (k,), binary=binary).fetchall()
            expect(found, [(k, *row, {"CITY": "Oslo"})])
    spliced = psycopg.ClientCursor(conn).execute("SELECT %s, %s, %s", row[3:6]).fetchone()
    expect(spliced, row[3:6])
    expect(conn.execute("SELECT id FROM sales WHERE id = ANY(%s) AND sku = ANY(%s)", ([1, 2], ["pot"])).fetchall(), [(2,)])
    # The driver prepares a statement once it has run it five times.
    for _ in range(8):
        expect(conn.execute('SELECT "QTY" FROM stock WHERE sku = %s', ("cup",)).fetchall(), [(3,)])


def errors(conn: psycopg.Connection) -> None:
    try:
        conn.execute("SELECT * FROM nothing")
        raise AssertionError("there is no such table")
    except psycopg.errors.UndefinedTable as e:
        expect(e.diag.statement_position, "15")
    canceller = threading.Timer(0, conn.cancel)
    try:
        for _ in conn.cursor().stream("SELECT * FROM stock EMIT CHANGES"):
            canceller.run()
        raise AssertionError("the query ended by itself")
    except psycopg.errors.QueryCanceled:
        pass


def without_autocommit() -> None:
    with psycopg.connect(URL) as conn:
        with conn.cursor("live") as live:
            live.execute("SELECT id FROM sales WHERE sku = %s EMIT CHANGES", ("lid",))
            conn.cursor().executemany("INSERT INTO sales (id, sku) VALUES (%s, %s)", [(10, "lid"), (11, "pot"), (12, "lid")])
            expect(live.fetchmany(2), [(10,), (12,)])
        try:
            conn.rollback()
            raise AssertionError("a write was rolled back")
        except psycopg.errors.FeatureNotSupported:
            pass


def frames() -> None:
    engine = sqlalchemy.create_engine(URL.replace("postgres:", "postgresql+psycopg:"))
    frame = pd.read_sql("SELECT id, price, sold FROM sales WHERE id < %(below)s ORDER BY id", engine, params={"below": 3})
    expect(frame.to_dict("list"), {"ID": [1, 2], "PRICE": [12.5, 3.0], "SOLD": [pd.Timestamp("2031-04-05T06:07:08Z")] * 2})
    expect(pd.read_sql_table("STOCK", engine).to_dict("records"), [{"SKU": "cup", "QTY": 3}])
    pd.DataFrame({"ID": [20, 21], "SKU": ["jar", "jar"], "PRICE": [0.1, None]}).to_sql("SALES", engine, if_exists="append", index=False)
    expect(list(pd.read_sql("SELECT id FROM sales WHERE sku = 'jar' ORDER BY id", engine)["ID"]), [20, 21])

    inspector = sqlalchemy.inspect(engine)
    assert {"SALES", "STOCK"} <= set(inspector.get_table_names())
    expect(inspector.get_view_names(), ["CHEAP"])
    expect(inspector.get_pk_constraint("STOCK")["constrained_columns"], ["SKU"])
    expect([str(c["type"]) for c in inspector.get_columns("SALES")], ["INTEGER", "TEXT", "NUMERIC(9, 2)", "TIMESTAMP", "JSON"])


with psycopg.connect(URL, autocommit=True) as connection:
    values(connection)
    errors(connection)
without_autocommit()
frames()
print("done")
