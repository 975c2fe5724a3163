//! The fields of the forms for sources and accounts. Each is named by its path in the API's body.

use rehook_model::config::{Keys, ProviderKind};
use serde_json::Value;

use self::Kind::{List, LongText, Pairs, Secret, Switch, Table, Text};

/// How a value is typed. `screens/source.js` reads it back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Secret,
    LongText,
    Switch,
    /// A switch that stands for a table: without it, the table's fields do not count.
    Table,
    List,
    Pairs,
}

pub(super) struct Field {
    pub name: String,
    pub label: &'static str,
    pub kind: Kind,
    pub placeholder: &'static str,
    pub hint: &'static str,
    /// The current value, which is empty if the key is not set.
    pub value: String,
}

pub(super) struct Group {
    pub title: &'static str,
    pub about: &'static str,
    pub fields: Vec<Field>,
}

/// A field's name, label, kind, placeholder and hint.
type Row = (&'static str, &'static str, Kind, &'static str, &'static str);

#[rustfmt::skip]
const CREDENTIALS: &[Row] = &[
    ("accessToken", "Access token", Secret, "", "Or a client id, with its secret or a private key."),
    ("clientId", "Client id", Text, "", ""),
    ("clientSecret", "Client secret", Secret, "", ""),
    ("keyId", "Key id", Text, "", ""),
    ("baseUrl", "Base URL", Text, "The provider’s own", ""),
    ("apiVersion", "API version", Text, "", ""),
    ("privateKey", "Private key", LongText, "", "An RSA key in PEM."),
];
#[rustfmt::skip]
const VERIFYING: &[Row] = &[
    ("unsigned", "Accept deliveries with no check", Switch, "", "Anyone who knows the address can then send events. The source’s secrets are removed."),
    ("tolerance", "Tolerance", Text, "5m", "How far a signed timestamp may be from the time of arrival."),
];
#[rustfmt::skip]
const RECONCILING: &[Row] = &[
    ("reconcile", "Reconcile on a schedule", Table, "", ""),
    ("reconcile.every", "How often", Pairs, "type: 1h", "One type on each line. By default, orders hourly and the rest daily."),
    ("reconcile.settle", "Settle", Text, "10m", "Younger records are left to the live delivery."),
    ("reconcile.filter", "Subscription filters", Pairs, "type: filter", "For each type whose subscription has one."),
    ("subscriptions", "Subscriptions", List, "orders/create, orders/paid", "Topics that are subscribed through the Admin API. They are made again if they vanish."),
];
#[rustfmt::skip]
const AUTH: &[Row] = &[
    ("auth.scheme", "Scheme", Text, "hmac", "Or bearer, basic or token."),
    ("auth.header", "Header", Text, "X-Signature", ""),
    ("auth.algorithm", "Algorithm", Text, "sha256", "Or sha1 or sha512."),
    ("auth.encoding", "Encoding", Text, "hex", "Or base64 or base64url."),
    ("auth.prefix", "Prefix", Text, "", "What stands before a signature, such as sha256=."),
    ("auth.separator", "Separator", Text, ",", "What stands between the header’s items."),
    ("auth.timestampHeader", "Timestamp header", Text, "", ""),
    ("auth.timestampPrefix", "Timestamp prefix", Text, "", ""),
    ("auth.signed", "Signed text", Text, "{body}", "It may have {timestamp} and {header:NAME}."),
];
#[rustfmt::skip]
const LOCATIONS: &[Row] = &[
    ("id", "Delivery id", Text, "Idempotency-Key", "A delivery whose id has come before is a duplicate."),
    ("type", "Type", Text, "/type", ""),
    ("resource", "Resource id", Text, "", ""),
    ("account", "Account", Text, "", ""),
    ("time", "Time", Text, "", ""),
];
#[rustfmt::skip]
const REQUEST: &[Row] = &[
    ("url", "URL", Text, "https://example.com/items?since={cursor}", "{cursor} stands for the cursor, and {next} for a page token."),
    ("every", "Every", Text, "1m", "The pause between polls."),
    ("headers", "Headers", Pairs, "Authorization: Bearer token", "One on each line."),
    ("start", "Start", Text, "", "The first cursor; or now, so that what the first poll finds is only noted."),
];
#[rustfmt::skip]
const ITEMS: &[Row] = &[
    ("items", "Items", Text, "The reply itself", ""),
    ("next", "Next page", Text, "", "Or link, for the Link header."),
    ("id", "Item’s id", Text, "/id", ""),
    ("cursor", "Item’s cursor", Text, "", ""),
    ("itemVersion", "Item’s version", Text, "Its cursor", ""),
    ("resource", "Resource id", Text, "Its id", ""),
    ("type", "Type", Text, "item", "A name, or a pointer."),
    ("bulk", "One event for each poll", Switch, "", "Its data is the array of new items."),
];

const ABOUT_VERIFYING: &str =
    "A delivery that does not verify is refused, and kept in the quarantine.";
const ABOUT_RECONCILING: &str =
    "Compares the provider’s records with what arrived, and recovers what is missing.";
const ABOUT_SHARED: &str = "For every account that has none of its own.";
const ABOUT_LOCATIONS: &str = "Each is a header’s name, or a JSON pointer such as /data/id.";
const ABOUT_ITEMS: &str = "Where things are, as JSON pointers such as /data.";

fn text_of(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(list) => list.iter().map(text_of).collect::<Vec<_>>().join(", "),
        Value::Object(pairs) => {
            let lines = (pairs.iter()).map(|(name, it)| format!("{name}: {}", text_of(it)));
            lines.collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}

fn filled(prefix: &str, rows: &[Row], settings: &Keys) -> Vec<Field> {
    let each = rows.iter().map(|&(name, label, kind, placeholder, hint)| {
        let name = format!("{prefix}{name}");
        let value = match name.split_once('.') {
            Some((table, key)) => settings.get(table).and_then(|it| it.get(key)),
            None => settings.get(&name),
        };
        Field {
            value: value.map(text_of).unwrap_or_default(),
            name,
            label,
            kind,
            placeholder,
            hint,
        }
    });
    each.collect()
}

pub(super) fn of_account(settings: &Keys) -> Vec<Field> {
    filled("", CREDENTIALS, settings)
}

/// Returns a field for every key of the provider but `secrets` and `accounts`, which a PUT keeps.
pub(super) fn of_source(provider: ProviderKind, settings: &Keys) -> Vec<Group> {
    let group = |title, about, prefix, rows| Group {
        title,
        about,
        fields: filled(prefix, rows, settings),
    };
    let verifying = |rows| group("Verifying", ABOUT_VERIFYING, "", rows);
    let reconciling = |rows| group("Reconciling", ABOUT_RECONCILING, "", rows);
    let shared = group("Shared credentials", ABOUT_SHARED, "api.", CREDENTIALS);
    let with_api = |checks, schedule| vec![verifying(checks), reconciling(schedule), shared];
    match provider {
        ProviderKind::Shopify => with_api(&VERIFYING[..1], RECONCILING),
        ProviderKind::Github => with_api(&VERIFYING[..1], &RECONCILING[..3]),
        ProviderKind::Stripe => with_api(VERIFYING, &RECONCILING[..3]),
        ProviderKind::Standard | ProviderKind::Slack => vec![verifying(VERIFYING)],
        ProviderKind::Generic => vec![
            verifying(VERIFYING),
            group("Signature", "How the sender proves who it is.", "", AUTH),
            group("Where things are", ABOUT_LOCATIONS, "", LOCATIONS),
        ],
        ProviderKind::Poller => vec![
            group("Request", "What to ask for, and how often.", "", REQUEST),
            group("Reply", ABOUT_ITEMS, "", ITEMS),
        ],
    }
}
