//! Values on their way into statements and out of rows.

use std::any::type_name;
use std::borrow::Cow;

use rehook_model::api::{AlertKind, AlertState, BatchRequest, QuarantineTotals};
use rehook_model::batch::BatchProgress;
use rehook_model::event::Carries;
use rehook_model::journal::Consent;
use rehook_model::pace::Pace;
use rehook_model::plan::PlanConfig;
use rehook_model::stored::{Stored, from_json};
use rehook_model::traffic::Traffic;
use rehook_model::{
    AlertId, AuditId, BatchId, ErasureId, EventId, HookId, Lane, NodeId, Origin, QuarantineId,
    ReconciliationId, RecoveryId, RunId, RunStatus, SourceId, Time, TokenId, WorkspaceId,
};

use crate::jobs::JobKind;
use crate::{Error, Result};

/// A null keeps its type, which PostgreSQL needs.
#[derive(Debug, Clone)]
pub(crate) enum Param<'a> {
    Int(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Bytes(Option<&'a [u8]>),
}

/// Builds an array of parameters.
macro_rules! params {
    ($($value:expr),* $(,)?) => { [$($crate::value::Param::from($value)),*] };
}
pub(crate) use params;

/// Types that are stored as an integer.
pub(crate) trait Integer: Copy {
    fn to_int(self) -> i64;
    fn from_int(number: i64) -> Option<Self>;
}

macro_rules! integers {
    ($($name:ty),+: |$value:ident| $to:expr, |$number:ident| $from:expr) => {$(
        impl Integer for $name {
            fn to_int(self) -> i64 {
                let $value = self;
                $to
            }

            fn from_int($number: i64) -> Option<Self> {
                $from
            }
        }
    )+};
}

integers!(i64: |value| value, |number| Some(number));
integers!(u32, u64, usize: |value| value as i64, |number| number.try_into().ok());
integers!(bool: |value| value.into(), |number| Some(number != 0));
integers!(Time: |value| value.ms(), |number| Some(Time::from_ms(number)));
integers!(Consent: |value| value.bits(), |number| Some(Consent::from_bits(number)));
integers!(AuditId, ErasureId, TokenId, BatchId, EventId, HookId, NodeId, QuarantineId, AlertId, ReconciliationId, RecoveryId, RunId, SourceId, WorkspaceId: |value| value.0, |number| Some(Self(number)));
integers!(AlertKind, AlertState, Carries, Lane, Origin, RunStatus: |value| value.code(), |number| Self::from_code(number));

impl From<JobKind> for Param<'_> {
    fn from(kind: JobKind) -> Self {
        Self::Int(Some(kind as i64))
    }
}

impl<T: Integer> From<T> for Param<'_> {
    fn from(value: T) -> Self {
        Self::Int(Some(value.to_int()))
    }
}

impl<T: Integer> From<Option<T>> for Param<'_> {
    fn from(value: Option<T>) -> Self {
        Self::Int(value.map(T::to_int))
    }
}

impl<'a> From<Option<&'a str>> for Param<'a> {
    /// PostgreSQL refuses NUL in text, so neither database gets one.
    fn from(text: Option<&'a str>) -> Self {
        Self::Text(text.map(|text| match text.contains('\0') {
            true => Cow::Owned(text.replace('\0', "\u{fffd}")),
            false => Cow::Borrowed(text),
        }))
    }
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Some(text).into()
    }
}

impl<'a> From<&'a String> for Param<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

impl<'a> From<&'a Option<String>> for Param<'a> {
    fn from(text: &'a Option<String>) -> Self {
        text.as_deref().into()
    }
}

impl<'a> From<Option<&'a [u8]>> for Param<'a> {
    fn from(bytes: Option<&'a [u8]>) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a> From<&'a [u8]> for Param<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(Some(bytes))
    }
}

impl<'a> From<&'a Vec<u8>> for Param<'a> {
    fn from(bytes: &'a Vec<u8>) -> Self {
        Self::Bytes(Some(bytes))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    /// Text too.
    Bytes(&'a [u8]),
}

pub(crate) trait Columns {
    fn column(&self, index: usize) -> Result<Value<'_>>;
}

/// Returns a row's columns from left to right.
pub(crate) struct Row<'a> {
    columns: &'a dyn Columns,
    next: usize,
}

impl<'a> Row<'a> {
    pub fn new(columns: &'a dyn Columns) -> Self {
        Self { columns, next: 0 }
    }

    /// Reads the next column, or as many columns as a tuple or a struct has fields.
    pub fn get<T: FromRow<'a>>(&mut self) -> Result<T> {
        T::from_row(self)
    }

    pub fn json<T: Stored>(&mut self) -> Result<T> {
        Ok(from_json(self.get()?)?)
    }
}

/// A type that is read from one column, or from several in a row.
pub(crate) trait FromRow<'a>: Sized {
    fn from_row(row: &mut Row<'a>) -> Result<Self>;
}

impl<'a, T: FromValue<'a>> FromRow<'a> for T {
    fn from_row(row: &mut Row<'a>) -> Result<Self> {
        let index = row.next;
        row.next += 1;
        let mismatch = || Error::Corrupt(format!("column {index} is not a {}", type_name::<T>()));
        T::from_value(row.columns.column(index)?).ok_or_else(mismatch)
    }
}

macro_rules! tuple_from_row {
    ($($item:ident),+) => {
        impl<'a, $($item: FromRow<'a>),+> FromRow<'a> for ($($item,)+) {
            fn from_row(row: &mut Row<'a>) -> Result<Self> {
                Ok(($(row.get::<$item>()?,)+))
            }
        }
    };
}

tuple_from_row!(A, B);
tuple_from_row!(A, B, C);
tuple_from_row!(A, B, C, D);

/// Implements [`FromRow`] for types that are stored as JSON in one column.
macro_rules! json_from_row {
    ($($name:ty),+) => {$(
        impl FromRow<'_> for $name {
            fn from_row(row: &mut Row<'_>) -> Result<Self> {
                row.json()
            }
        }
    )+};
}

json_from_row!(BatchProgress, BatchRequest, Pace, PlanConfig);
json_from_row!(QuarantineTotals, Traffic);

/// Implements [`FromRow`] for a struct. The fields are listed in the order of the statement's columns.
/// Fields that have no column follow a semicolon, and get their default.
macro_rules! from_row {
    ($name:ty: $($field:ident),+ $(; $($unset:ident),+)?) => {
        impl $crate::value::FromRow<'_> for $name {
            fn from_row(row: &mut $crate::value::Row<'_>) -> $crate::Result<Self> {
                Ok(Self { $($field: row.get()?,)+ $($($unset: Default::default(),)+)? })
            }
        }
    };
}
pub(crate) use from_row;

pub(crate) trait FromValue<'a>: Sized {
    fn from_value(value: Value<'a>) -> Option<Self>;
}

impl<T: Integer> FromValue<'_> for T {
    fn from_value(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Int(number) => T::from_int(number),
            _ => None,
        }
    }
}

impl<'a> FromValue<'a> for &'a [u8] {
    fn from_value(value: Value<'a>) -> Option<Self> {
        match value {
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }
}

impl FromValue<'_> for Vec<u8> {
    fn from_value(value: Value<'_>) -> Option<Self> {
        <&[u8]>::from_value(value).map(<[u8]>::to_vec)
    }
}

impl<'a> FromValue<'a> for &'a str {
    fn from_value(value: Value<'a>) -> Option<Self> {
        str::from_utf8(FromValue::from_value(value)?).ok()
    }
}

impl FromValue<'_> for String {
    fn from_value(value: Value<'_>) -> Option<Self> {
        <&str>::from_value(value).map(str::to_owned)
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            _ => T::from_value(value).map(Some),
        }
    }
}
