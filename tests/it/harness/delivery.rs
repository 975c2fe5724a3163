//! Webhooks as Shopify sends them, signed with none of the server's code.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The secret of the source `shop`.
pub const SECRET: &str = "shpss_of_the_test_shop";

pub fn signature(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    BASE64_STANDARD.encode(mac.chain_update(body).finalize().into_bytes())
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub source: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

impl Delivery {
    /// For the source `shop`, from `acme.myshopify.com`, with a delivery id of its own.
    pub fn new(topic: &str, body: impl AsRef<[u8]>) -> Self {
        let bare = Self {
            source: "shop".to_owned(),
            headers: Vec::new(),
            body: Bytes::copy_from_slice(body.as_ref()),
        };
        let delivery_id = format!("{:032x}", rand::random::<u128>());
        bare.header("content-type", "application/json")
            .header("x-shopify-topic", topic)
            .header("x-shopify-shop-domain", "acme.myshopify.com")
            .header("x-shopify-webhook-id", &delivery_id)
            .signed_with(SECRET)
    }

    /// An `orders/create` whose body is `{"id":<id>}`.
    pub fn order(id: u64) -> Self {
        Self::new("orders/create", format!(r#"{{"id":{id}}}"#))
    }

    /// An order's whole state, as of this minute of one hour.
    pub fn update(id: u64, minute: u32) -> Self {
        let body = format!(r#"{{"id":{id},"updated_at":"2026-10-18T09:{minute:02}:00Z"}}"#);
        Self::new("orders/updated", body)
    }

    /// Replaces any header of that name.
    pub fn header(self, name: &str, value: &str) -> Self {
        let mut delivery = self.without(name);
        delivery.headers.push((name.to_owned(), value.to_owned()));
        delivery
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|it| !it.0.eq_ignore_ascii_case(name));
        self
    }

    pub fn signed_with(self, secret: &str) -> Self {
        let signature = signature(secret, &self.body);
        self.header("x-shopify-hmac-sha256", &signature)
    }

    pub fn to(mut self, source: &str) -> Self {
        source.clone_into(&mut self.source);
        self
    }
}
