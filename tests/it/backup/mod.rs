//! Backups, restores, and the move from SQLite to PostgreSQL.

mod moving;
mod refusals;
mod restoring;
mod rows;
mod scene;
