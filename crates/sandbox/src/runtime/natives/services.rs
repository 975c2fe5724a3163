//! Checks and records Shopify calls, emails and calls of other hooks.

use rehook_model::script::{Email, Op, OpId};
use rquickjs::{Ctx, Object, Result, Value};
use sha2::{Digest, Sha256};

use super::{entropy, http};
use crate::limits::{BODY_BYTES, HEAD_BYTES};
use crate::runtime::convert::{
    Text, is_absent, string_argument, too_large, type_error, wrong_type,
};
use crate::runtime::host::{Expecting, Host};
use crate::runtime::json;

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "graphql": graphql,
        "rest": rest,
        "email": email,
        "call": call,
        "idempotencyKey": idempotency_key,
    })
}

fn graphql<'js>(ctx: Ctx<'js>, query: Value<'js>, variables: Value<'js>) -> Result<OpId> {
    let query = non_empty_string(query, "The GraphQL query", BODY_BYTES)?;
    let what = "The GraphQL variables";
    if !is_absent(&variables) && !json::is_plain(&variables) {
        return Err(wrong_type(&variables, what, "an object"));
    }
    let variables = json::for_server(&variables, "The GraphQL call", BODY_BYTES - query.len())?;
    let variables = variables
        .filter(|json| json != "null")
        .unwrap_or_else(|| "{}".into());
    let bytes = query.len() + variables.len();
    let op = Op::ShopifyGraphql { query, variables };
    Host::of(&ctx).request(&ctx, op, bytes, Expecting::Value)
}

fn rest<'js>(
    ctx: Ctx<'js>,
    method: Value<'js>,
    path: Value<'js>,
    body: Value<'js>,
) -> Result<OpId> {
    let method = http::checked_method(&ctx, &string_argument(method, "The method")?)?;
    let path = non_empty_string(path, "The path", HEAD_BYTES)?;
    let body = bytes::Bytes::from(http::encode_body(body)?.0);
    let bytes = path.len() + body.len();
    let expecting = Expecting::Data {
        method: method.clone(),
        url: path.clone(),
    };
    let op = Op::ShopifyRest { method, path, body };
    Host::of(&ctx).request(&ctx, op, bytes, expecting)
}

fn email<'js>(ctx: Ctx<'js>, message: Value<'js>) -> Result<OpId> {
    let Some(fields) = message.as_object().filter(|_| json::is_plain(&message)) else {
        return Err(wrong_type(&message, "The email", "an object"));
    };
    for name in fields.keys::<Text>() {
        let Text(name) = name?;
        if !["to", "cc", "subject", "text", "html"].contains(&name.as_str()) {
            let known = "An email's fields are to, cc, subject, text and html";
            return Err(type_error(&ctx, format!("{known}, not \"{name}\"")));
        }
    }
    let optional =
        |name| Ok::<_, rquickjs::Error>(Some(fields.get(name)?).filter(|it| !is_absent(it)));
    let body = |name| {
        let what = format!("The email's `{name}`");
        optional(name)?
            .map(|it| string_argument(it, &what))
            .transpose()
    };
    let cc = optional("cc")?.map(|cc| addresses(cc, "The email's `cc`"));
    let email = Email {
        to: addresses(fields.get("to")?, "The email's `to`")?,
        cc: cc.transpose()?.unwrap_or_default(),
        subject: string_argument(fields.get("subject")?, "The email's `subject`")?,
        text: body("text")?,
        html: body("html")?,
    };

    if email.to.is_empty() {
        return Err(type_error(&ctx, "The email's `to` must name an address"));
    }
    if email.text.is_none() && email.html.is_none() {
        return Err(type_error(&ctx, "The email needs `text` or `html`"));
    }
    let recipients = email.to.iter().chain(&email.cc);
    let parts = recipients.chain(&email.text).chain(&email.html);
    let bytes = email.subject.len() + parts.map(String::len).sum::<usize>();
    if bytes > BODY_BYTES {
        return Err(too_large(&ctx, "The email", BODY_BYTES));
    }
    Host::of(&ctx).request(&ctx, Op::Email(email), bytes, Expecting::Value)
}

fn addresses(value: Value, what: &str) -> Result<Vec<String>> {
    let Some(list) = value.as_array() else {
        return Ok(vec![non_empty_string(value, what, HEAD_BYTES)?]);
    };
    let mut addresses = Vec::new();
    let mut bytes = 0;
    for address in list.iter() {
        let address = non_empty_string(address?, what, HEAD_BYTES)?;
        bytes += address.len();
        if bytes > HEAD_BYTES {
            return Err(too_large(value.ctx(), what, HEAD_BYTES));
        }
        addresses.push(address);
    }
    Ok(addresses)
}

fn call<'js>(ctx: Ctx<'js>, hook: Value<'js>, data: Value<'js>) -> Result<OpId> {
    let hook = non_empty_string(hook, "The hook's name", crate::limits::KB)?;
    let data = json::for_server(&data, "The data for the hook", BODY_BYTES)?;
    let data = data.unwrap_or_else(|| "null".into());
    let bytes = hook.len() + data.len();
    Host::of(&ctx).request(&ctx, Op::Call { hook, data }, bytes, Expecting::Value)
}

/// The key has the form of a UUID, which some APIs require. Stored chains rely on it never
/// changing.
fn idempotency_key<'js>(ctx: Ctx<'js>, name: Value<'js>) -> Result<String> {
    let name = non_empty_string(name, "The key's name", HEAD_BYTES)?;
    let seed = Host::of(&ctx).start.key_seed;
    let hash = Sha256::new().chain_update(b"ctx.idempotencyKey");
    let hash = hash.chain_update(seed.to_le_bytes()).chain_update(name);
    Ok(entropy::uuid(hash.finalize().into()))
}

/// Reads a string that is neither blank nor longer than `limit`.
pub fn non_empty_string(value: Value, what: &str, limit: usize) -> Result<String> {
    let ctx = value.ctx().clone();
    match string_argument(value, what)? {
        text if text.trim().is_empty() => {
            Err(type_error(&ctx, format!("{what} must not be empty")))
        }
        text if text.len() > limit => Err(too_large(&ctx, what, limit)),
        text => Ok(text),
    }
}
