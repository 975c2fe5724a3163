//! Describes the bodies of PUT and PATCH: the keys of `rehook.toml`, and a few more.

use rehook_model::config::{AccountConfig, HookConfig, SourceConfig};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

/// A key's name, type and description.
type Key = (&'static str, Type, &'static str);

const CODE: Key = ("code", Type::String, "The text of one TypeScript module.");
const ENABLED: Key = ("enabled", Type::Boolean, ABOUT_ENABLED);
const ABOUT_ENABLED: &str = "Its switch, which makes no version.";
const VERSION: Key = ("version", Type::Integer, ABOUT_VERSION);
const ABOUT_VERSION: &str =
    "If given, it must be the current version, or 0 for one that does not exist yet.";

fn with(mut settings: RefOr<Schema>, keys: &[Key]) -> RefOr<Schema> {
    if let RefOr::T(Schema::Object(object)) = &mut settings {
        // An answer can be sent back, and a PATCH needs no key.
        object.additional_properties = None;
        object.required.clear();
        object.properties.remove("script");
        for (name, kind, text) in keys {
            let key = ObjectBuilder::new().schema_type(kind.clone());
            let key = key.description(Some(*text));
            object.properties.insert((*name).to_owned(), key.into());
        }
    }
    settings
}

pub(super) struct HookBody;

impl PartialSchema for HookBody {
    fn schema() -> RefOr<Schema> {
        with(HookConfig::schema(), &[CODE, VERSION])
    }
}

impl ToSchema for HookBody {
    fn schemas(all: &mut Vec<(String, RefOr<Schema>)>) {
        HookConfig::schemas(all);
    }
}

pub(super) struct SourceBody;

impl PartialSchema for SourceBody {
    fn schema() -> RefOr<Schema> {
        with(SourceConfig::schema(), &[ENABLED, VERSION])
    }
}

impl ToSchema for SourceBody {
    fn schemas(all: &mut Vec<(String, RefOr<Schema>)>) {
        SourceConfig::schemas(all);
    }
}

pub(super) struct AccountBody;

impl PartialSchema for AccountBody {
    fn schema() -> RefOr<Schema> {
        with(AccountConfig::schema(), &[ENABLED])
    }
}

impl ToSchema for AccountBody {
    fn schemas(all: &mut Vec<(String, RefOr<Schema>)>) {
        AccountConfig::schemas(all);
    }
}
