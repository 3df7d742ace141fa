//! Keepwell's SQLite store: the archive and the memories
