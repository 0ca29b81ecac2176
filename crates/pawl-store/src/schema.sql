-- Format 1. Every body is MessagePack with named fields, of a type in pawl-model.
CREATE TABLE singles (name TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE queues (name TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE peers (name TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE reservations (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE jobs (number INTEGER, element INTEGER, body BLOB NOT NULL, PRIMARY KEY (number, element));
CREATE TABLE history (
    number INTEGER, element INTEGER, ended INTEGER NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL,
    body BLOB NOT NULL, PRIMARY KEY (number, element)
);
CREATE INDEX history_by_end ON history (ended);
-- The script comes last, so that a listing reads the rest without it.
CREATE TABLE payloads (number INTEGER PRIMARY KEY, body BLOB NOT NULL, script BLOB);
CREATE TABLE balances (payer BLOB PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE habits (user TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE receipts (at INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);
