//! What a workspace has sent, by month and hook.

use rehook_model::api::{HookUsage, MonthUsage, Usage};
use rehook_store::usage::{self, Sent};

use crate::catalog::Catalog;
use crate::{Caller, Engine, Result};

/// `month` is as [`rehook_model::Time::month`] gives it.
fn month_name(month: i64) -> String {
    format!("{}-{:02}", month / 100, month % 100)
}

fn of_month(catalog: &Catalog, sent: &[Sent]) -> Result<MonthUsage> {
    let hooks = sent.iter().map(|sent| {
        Ok(HookUsage {
            hook: catalog.hook(sent.hook)?.row.name.clone(),
            actions: sent.actions,
        })
    });
    Ok(MonthUsage {
        month: month_name(sent[0].month),
        actions: sent.iter().map(|sent| sent.actions).sum(),
        hooks: hooks.collect::<Result<_>>()?,
    })
}

impl Engine {
    pub async fn usage(&self, caller: &Caller) -> Result<Usage> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            // The history first: every hook in it is then in the catalog.
            let (history, now) = (usage::history(tx, workspace)?, core.clock.now());
            let catalog = core.fresh_catalog(tx)?;
            let plan = catalog.workspace(workspace)?.plan;
            let months = history.chunk_by(|a, b| a.month == b.month);
            Ok(Usage {
                actions: usage::used(tx, workspace, &plan, now)?,
                action_limit: plan.action_limit,
                month: plan.limit_is_monthly().then(|| month_name(now.month())),
                months: months
                    .map(|sent| of_month(&catalog, sent))
                    .collect::<Result<_>>()?,
            })
        })
        .await
    }
}
