//! What each plan allows, and the usage that counts against it.

mod limits;
mod terms;
