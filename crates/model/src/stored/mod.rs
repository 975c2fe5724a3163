//! The forms in which values are stored, apart from the forms that the API gives them.
//!
//! The API's types change with what users need, and their `serde` attributes say what a request may hold. Neither
//! may reach the disk, where a value has to stay readable by every later release. So the store takes only a type
//! that is [`Stored`], and writes its [`Form`](Stored::Form):
//!
//! - A type that the API also shows has a form of its own, in `forms`. The form lists every field with its type, so
//!   a change to the API's type does not compile until someone has decided what to store.
//! - A type that exists only to be stored is its own form, by [`stored_as_is!`](crate::stored_as_is). A field of it
//!   that holds one of the API's types is marked `#[serde(with = "stored")]`.
//!
//! The engine's `encodings` tests hold a sample of every stored value, and fail when its encoding changes.

mod form;
mod forms;

pub use self::form::{Stored, deserialize, from_json, serialize, to_json};
