-- The tables of formats 1 and 2, for both databases. A body is MessagePack with named fields, of a type in pawl-model. A body and a
-- script each end in their CRC-32.
CREATE TABLE objects (kind TEXT, name BLOB, body BLOB NOT NULL, PRIMARY KEY (kind, name));
-- The body of a waiting job is in three parts; see live.rs.
CREATE TABLE jobs (number INTEGER, element INTEGER, body BLOB NOT NULL, PRIMARY KEY (number, element));
CREATE TABLE history (
    number INTEGER, element INTEGER, ended INTEGER NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL,
    outcome INTEGER NOT NULL, name TEXT NOT NULL, nodes TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (number, element)
);
-- It holds all that a search asks about, so that a search reads only the bodies that it finds.
CREATE INDEX history_by_end ON history (ended, number, element, owner, queue, outcome, name, nodes);
-- What occurs in the history from one time until another; each list has a + around every entry.
CREATE TABLE digests (
    until INTEGER PRIMARY KEY, since INTEGER NOT NULL, outcomes INTEGER NOT NULL,
    owners TEXT NOT NULL, queues TEXT NOT NULL, nodes TEXT NOT NULL, names TEXT NOT NULL
);
-- The script comes last, so that a listing reads the rest without it.
CREATE TABLE payloads (number INTEGER PRIMARY KEY, body BLOB NOT NULL, script BLOB);
-- A row holds the receipts of one commit, and the time of the latest.
CREATE TABLE receipts (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, is_mail INTEGER NOT NULL, body BLOB NOT NULL);
-- One row. Its holder raises the beat for as long as it leads.
CREATE TABLE lease (epoch INTEGER PRIMARY KEY, holder TEXT NOT NULL, beat INTEGER NOT NULL);
INSERT INTO lease VALUES (0, '', 0);
-- The servers that share this database, each with the last accounting entry that it has written.
CREATE TABLE heads (id TEXT PRIMARY KEY, seen INTEGER NOT NULL, written INTEGER NOT NULL, body BLOB NOT NULL);
