"""The log of decisions: one SQLite file, which several processes may share.

Each change is one transaction, so a kill loses nothing that was reported as recorded. The journal
is SQLite's default, since a write-ahead log does not work on a network's file system.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError

APPLICATION_ID = int.from_bytes(b"ambi")
WAIT_SECONDS = 120  # for another process to finish writing
SCHEMA = """
CREATE TABLE models (
    model TEXT PRIMARY KEY,  -- a digest of its weights and its rule
    run TEXT NOT NULL,
    dataset TEXT NOT NULL,
    promised INTEGER NOT NULL,
    watched TEXT NOT NULL,  -- the bounds, as JSON
    fitted_on BLOB NOT NULL,  -- digests of rows
    inherits_a_stop INTEGER NOT NULL,  -- its rule rests on the rows of one that was stopped
    is_stopped INTEGER NOT NULL,
    is_borne_out INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE calls (
    call TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    time TEXT NOT NULL,  -- in UTC
    name TEXT NOT NULL,
    verdict TEXT,
    differences TEXT NOT NULL,
    estimated_accuracy REAL,
    estimated_accuracy_low REAL,
    estimated_accuracy_high REAL
);
CREATE TABLE decisions (
    key TEXT NOT NULL,
    model TEXT NOT NULL,
    call TEXT NOT NULL,  -- the first that had it
    id TEXT,
    "group" TEXT,
    content INTEGER NOT NULL,  -- a digest of its inputs
    predicted TEXT NOT NULL,
    probability REAL NOT NULL,
    refer_reason TEXT NOT NULL,  -- empty once it has been decided automatically
    is_sure INTEGER NOT NULL,
    audit INTEGER NOT NULL,
    chance REAL NOT NULL,  -- of an audit
    draw REAL NOT NULL,
    is_training INTEGER NOT NULL,
    hold TEXT,  -- if its batch had shifted
    PRIMARY KEY (key, model)
);
CREATE INDEX held ON decisions (hold) WHERE hold IS NOT NULL;
CREATE TABLE holds (
    hold TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    sites TEXT NOT NULL,  -- as JSON
    covers_unfamiliar INTEGER NOT NULL,
    sample BLOB  -- some of its rows, by which a batch like it is known
);
CREATE TABLE cases (  -- the rows that go to people
    key TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    id TEXT,
    content INTEGER NOT NULL,
    reason TEXT NOT NULL,
    turn REAL NOT NULL,  -- the lowest is shown first
    predicted TEXT NOT NULL,
    probability REAL NOT NULL,
    layout TEXT NOT NULL,
    details TEXT NOT NULL,  -- as JSON
    inputs BLOB NOT NULL,
    probabilities BLOB,
    trace BLOB
);
CREATE TABLE layouts (layout TEXT PRIMARY KEY, about TEXT NOT NULL);
CREATE TABLE answers (key TEXT PRIMARY KEY, label TEXT NOT NULL, time TEXT NOT NULL);
CREATE TABLE recent (model TEXT PRIMARY KEY, counts BLOB NOT NULL)
"""
# What becomes of a row that a table has already. A decision that was made stays made.
ON_CONFLICT = {
    "calls": "UPDATE SET verdict = excluded.verdict",
    "decisions": """UPDATE SET
        refer_reason = CASE refer_reason WHEN '' THEN '' ELSE excluded.refer_reason END,
        is_sure = is_sure OR excluded.is_sure,
        audit = audit OR excluded.audit,
        chance = max(chance, excluded.chance),
        hold = CASE refer_reason WHEN '' THEN hold ELSE coalesce(hold, excluded.hold) END""",
    "cases": "UPDATE SET turn = min(turn, excluded.turn)",
    "answers": """UPDATE SET label = excluded.label, time = excluded.time
        WHERE excluded.label != label AND excluded.time >= time""",
    "recent": "UPDATE SET counts = excluded.counts",
}
FLAGS = ["promised", "is_stopped", "is_borne_out", "is_sure", "audit", "is_training"]
OWN = "model IN (SELECT model FROM own_models)"
LISTED = "(SELECT value FROM json_each(?))"  # whose parameter is made by `as_list`


class LogError(InputError):
    """The log cannot be read or written."""


class Transaction:
    """Reads and writes that no other process comes between."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.execute = connection.execute
        self.execute_many = connection.executemany

    def frame(self, query: str, *parameters: Any) -> pd.DataFrame:
        cursor = self.execute(query, parameters)
        frame = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])
        return frame.astype(dict.fromkeys(frame.columns.intersection(FLAGS), bool))

    def value(self, query: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        return (self.execute(query, parameters).fetchone() or [None])[0]

    def add(self, table: str, **row: Any) -> None:
        self.add_rows(table, list(row), [tuple(row.values())])

    def add_columns(self, table: str, columns: Mapping[str, Iterable[Any]]) -> None:
        """From Python's own values. A column that is the same in all rows may be endless."""
        self.add_rows(table, list(columns), zip(*columns.values(), strict=False))

    def add_rows(self, table: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        quoted = ", ".join(f'"{name}"' for name in names)
        primary = "key, model" if table == "decisions" else names[0]
        self.execute_many(
            f"INSERT INTO {table} ({quoted}) VALUES ({', '.join('?' * len(names))}) "
            f"ON CONFLICT ({primary}) DO {ON_CONFLICT.get(table, 'NOTHING')}",
            rows,
        )

    def decisions(self, condition: str = OWN, *parameters: Any) -> pd.DataFrame:
        """Those that meet a condition, in the order of their calls, with any answer as `label`."""
        return self.frame(
            "SELECT decisions.*, calls.time, label FROM decisions JOIN calls USING (call, model) "
            f"LEFT JOIN answers USING (key) WHERE {condition} ORDER BY calls.time, decisions.rowid",
            *parameters,
        )

    def answers(self, keys: Sequence[str] | pd.Index) -> pd.Series:
        """The label for each of these keys, or null where it has none."""
        query = f"SELECT key, label FROM answers WHERE key IN {LISTED}"
        return self.frame(query, as_list(pd.Index(keys))).set_index("key")["label"].reindex(keys)


class Log:
    """A log's file. It is made by the first write."""

    def __init__(self, path: Path, other_datasets: Collection[str] = ()) -> None:
        """What the models of `other_datasets` decided is kept in it too, but is not `OWN`."""
        self.path = path
        self._other_datasets = other_datasets

    @property
    def exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    def check_exists(self) -> None:
        if not self.exists:
            raise InputError(
                f"there is no log {self.path}. `ambiguity predict` writes it; if that was given "
                "--log, give the same here."
            )

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[Transaction]:
        try:
            if writes:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            place = self.path if writes or self.exists else ":memory:"
            with closing(sqlite3.connect(place, WAIT_SECONDS, isolation_level=None)) as connection:
                connection.execute("PRAGMA secure_delete = ON")  # of inputs that no one needs
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                log = Transaction(connection)
                self._prepare(log)
                yield log
                connection.execute("COMMIT")
        except (sqlite3.DatabaseError, OSError) as error:
            done = "written to" if writes else "read"
            raise LogError(f"the log {self.path} cannot be {done}: {error}.") from None

    def _prepare(self, log: Transaction) -> None:
        if log.value("PRAGMA application_id") != APPLICATION_ID:
            if log.value("SELECT count(*) FROM sqlite_master"):
                raise LogError(f"{self.path} is another database, and no log of decisions.")
            for statement in SCHEMA.split(";\nCREATE "):
                log.execute(f"CREATE {statement.strip().removeprefix('CREATE ')}")
            log.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            log.execute(f"PRAGMA user_version = {storage.FORMAT_VERSION}")
        if (version := log.value("PRAGMA user_version")) > storage.FORMAT_VERSION:
            raise LogError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{storage.FORMAT_VERSION}. Upgrade ambiguity to open it."
            )
        log.execute("PRAGMA temp_store = MEMORY")
        log.execute("CREATE TEMP TABLE other_datasets (dataset TEXT)")
        log.execute_many("INSERT INTO other_datasets VALUES (?)", zip(self._other_datasets))
        log.execute(
            "CREATE TEMP VIEW own_models AS SELECT * FROM models "
            "WHERE dataset NOT IN (SELECT dataset FROM other_datasets)"
        )

    def copy_to(self, other: "Log") -> None:
        """Add all that is `OWN` to another log, which keeps what it has."""
        with self.transaction() as source, other.transaction(writes=True) as target:
            for table in ("models", "calls", "decisions", "holds", "cases", "layouts", "answers"):
                condition = "TRUE" if table in ("layouts", "answers") else OWN
                rows = source.execute(f"SELECT * FROM {table} WHERE {condition} ORDER BY rowid")
                target.add_rows(table, [each[0] for each in rows.description], rows)


def as_list(values: pd.Series | pd.Index) -> str:
    return json.dumps(values.dropna().tolist())


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
