"""New cases for the clinic's models, and a person who answers them."""

import sqlite3
from contextlib import closing

from tests.clinic import Clinic

OTHER = {"ill": "well", "well": "ill"}


def week(seed, size=1000):
    rows = Clinic.patients(size, seed)
    return rows.assign(id=[f"w{seed}-{row}" for row in range(size)])


def flipped(rows, every):
    """With the other label for every so-manieth row."""
    return rows.assign(
        outcome=rows["outcome"].mask(rows.index % every == 0, rows["outcome"].map(OTHER))
    )


def decide(results, rows, **options):
    """The decisions, beside the labels that the model was not given."""
    table = results.predict(rows.drop(columns="outcome"), **options)
    table["outcome"] = rows["outcome"]
    return table


def decide_and_answer(results, rows, whom="refer or audit", **options):
    table = decide(results, rows, **options)
    results.feedback(table.query(whom))
    return table


def error_of(table):
    assert (~table["refer"]).any()
    return (table["predicted"] != table["outcome"])[~table["refer"]].mean()


def dump(log):
    with closing(sqlite3.connect(log)) as connection:
        return list(connection.iterdump())


def count(log, table):
    with closing(sqlite3.connect(log)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
