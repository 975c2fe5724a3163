//! What a script can do to the world. Each kind of action is one module, and one arm of [`action_of`].

pub(crate) mod action;
pub(crate) mod call;
pub(crate) mod context;
pub(crate) mod email;
pub(crate) mod http;
pub(crate) mod shopify;

use std::sync::Arc;

use rehook_model::script::Op;

use self::action::Action;
use self::call::HookCall;
use self::shopify::{ShopifyGraphql, ShopifyRest};
use crate::base::Result;

/// Gives `op` back if it is not an action.
#[expect(clippy::result_large_err, reason = "it is moved, and is no error")]
pub(crate) fn action_of(op: Op) -> Result<Arc<dyn Action>, Op> {
    Ok(match op {
        Op::Http(request) => Arc::new(request),
        Op::Email(email) => Arc::new(email),
        Op::ShopifyGraphql { query, variables } => Arc::new(ShopifyGraphql { query, variables }),
        Op::ShopifyRest { method, path, body } => Arc::new(ShopifyRest { method, path, body }),
        Op::Call { hook, data } => Arc::new(HookCall { hook, data }),
        other => return Err(other),
    })
}
