//! Ingest, dispatch, actions, replay and batches: all of Rehook's behaviour.
