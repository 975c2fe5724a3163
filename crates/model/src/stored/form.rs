//! The conversion between a value and its stored form.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub trait Stored: Sized {
    type Form: Serialize + DeserializeOwned;

    fn to_form(&self) -> Self::Form;
    fn from_form(form: Self::Form) -> Self;
}

pub fn serialize<T: Stored, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.to_form().serialize(to)
}

pub fn deserialize<'de, T: Stored, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    T::Form::deserialize(from).map(T::from_form)
}

pub fn to_json(value: &impl Stored) -> serde_json::Result<String> {
    serde_json::to_string(&value.to_form())
}

pub fn from_json<T: Stored>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).map(T::from_form)
}

/// Declares that a type's own `serde` implementation is its stored form.
#[macro_export]
macro_rules! stored_as_is {
    ($($name:ty),+ $(,)?) => {$(
        impl $crate::stored::Stored for $name {
            type Form = Self;

            fn to_form(&self) -> Self {
                self.clone()
            }

            fn from_form(form: Self) -> Self {
                form
            }
        }
    )+};
}

impl<T: Stored> Stored for Option<T> {
    type Form = Option<T::Form>;

    fn to_form(&self) -> Self::Form {
        self.as_ref().map(T::to_form)
    }

    fn from_form(form: Self::Form) -> Self {
        form.map(T::from_form)
    }
}

impl<T: Stored, E: Stored> Stored for Result<T, E> {
    type Form = Result<T::Form, E::Form>;

    fn to_form(&self) -> Self::Form {
        self.as_ref().map(T::to_form).map_err(E::to_form)
    }

    fn from_form(form: Self::Form) -> Self {
        form.map(T::from_form).map_err(E::from_form)
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Form = Vec<T::Form>;

    fn to_form(&self) -> Self::Form {
        self.iter().map(T::to_form).collect()
    }

    fn from_form(form: Self::Form) -> Self {
        form.into_iter().map(T::from_form).collect()
    }
}

stored_as_is!((), bool, u32, u64, String, (String, String), BTreeMap<String, String>);
// An audit entry's details, and the settings of an old version, are shown as they were written.
stored_as_is!(serde_json::Value, serde_json::Map<String, serde_json::Value>);
