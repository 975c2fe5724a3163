//! Hides signatures from viewers.
//!
//! Many providers sign only the body, so its signature would let a viewer deliver it under any id and type.

use std::collections::BTreeMap;

use rehook_model::api::{Role, Run};

use crate::base::{Access, Caller, Catalog, Result};

pub(super) fn hide<'a>(
    catalog: &Catalog,
    caller: &Caller,
    headers: impl IntoIterator<Item = &'a mut BTreeMap<String, String>>,
) -> Result<()> {
    if caller.has(Access::Role(Role::Operator)) {
        return Ok(());
    }
    let sources = catalog.sources_of(catalog.workspace(caller.workspace)?);
    let configured: Vec<_> = sources
        .filter_map(|source| source.config.auth.as_ref()?.header.as_deref())
        .collect();
    for (name, value) in headers.into_iter().flatten() {
        let name = name.to_ascii_lowercase();
        let is_configured = configured.iter().any(|it| it.eq_ignore_ascii_case(&name));
        if is_configured || name.contains("signature") || name.contains("hmac") {
            "[hidden]".clone_into(value);
        }
    }
    Ok(())
}

/// A script may pass its event's headers on.
pub(super) fn hide_in_run(catalog: &Catalog, caller: &Caller, mut run: Run) -> Result<Run> {
    let actions = run.actions.iter_mut().flatten();
    hide(catalog, caller, actions.map(|it| &mut it.request.headers))?;
    Ok(run)
}
