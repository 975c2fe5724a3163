//! The ingest route and the JSON API: parse, authorize, call the engine, answer.
