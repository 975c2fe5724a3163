//! Tokens and scopes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{CLIENT_ID, CLIENT_SECRET};

const TOKEN_LIFE: Duration = Duration::from_secs(86_399);
const USUAL_SCOPES: [&str; 4] = [
    "read_orders",
    "read_products",
    "read_customers",
    "read_inventory",
];

pub(crate) struct Access {
    pub static_token: String,
    pub is_revoked: bool,
    pub scopes: Vec<String>,
    /// The tokens granted, and when each expires.
    pub granted: HashMap<String, Instant>,
}

impl Access {
    pub fn new(static_token: String) -> Self {
        Self {
            static_token,
            is_revoked: false,
            scopes: USUAL_SCOPES.map(str::to_owned).into(),
            granted: HashMap::new(),
        }
    }

    pub fn accepts(&self, token: &str) -> bool {
        let is_in_date = |expiry: &Instant| Instant::now() < *expiry;
        !self.is_revoked
            && (token == self.static_token || self.granted.get(token).is_some_and(is_in_date))
    }

    pub fn has(&self, scope: &str) -> bool {
        let wider = scope.replace("read_", "write_");
        self.scopes.iter().any(|it| it == scope || *it == wider)
    }

    /// The scope that a GraphQL field needs and the app lacks.
    pub fn lacks_for(&self, field: &str) -> Option<&'static str> {
        let scope = match field {
            "orders" | "order" => "read_orders",
            "products" | "product" | "variant" => "read_products",
            "customers" | "customer" => "read_customers",
            "locations" | "location" | "inventoryLevels" => "read_inventory",
            _ => return None,
        };
        (!self.has(scope)).then_some(scope)
    }

    /// Answers a client-credentials grant.
    pub fn grant(&mut self, form: &[u8]) -> Option<Value> {
        let form: HashMap<_, _> = form_urlencoded::parse(form).collect();
        let expected = [
            ("grant_type", "client_credentials"),
            ("client_id", CLIENT_ID),
            ("client_secret", CLIENT_SECRET),
        ];
        let is_right = expected
            .iter()
            .all(|(name, value)| form.get(*name).is_some_and(|it| it == value));
        if self.is_revoked || !is_right {
            return None;
        }
        let token = format!("{}_{}", self.static_token, self.granted.len());
        self.granted
            .insert(token.clone(), Instant::now() + TOKEN_LIFE);
        Some(json!({
            "access_token": token, "scope": self.scopes.join(","), "expires_in": TOKEN_LIFE.as_secs(),
        }))
    }
}
