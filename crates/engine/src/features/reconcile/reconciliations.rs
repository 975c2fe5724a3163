//! Asking for reconciliations, and reading their records.

use rehook_model::api::{Page, Paging, ReconcileRequest, Reconciliation};
use rehook_model::{Problem, ReconciliationId};
use rehook_store::reconciliations;

use super::order::{ProviderApis, begin};
use super::plan::{self, Plan};
use crate::base::{CallerDb, Result};

pub struct Reconciliations {
    pub(crate) db: CallerDb,
    pub(crate) apis: ProviderApis,
}

impl Reconciliations {
    /// Returns at once, with the reconciliation running.
    pub async fn start(&self, source: &str, request: ReconcileRequest) -> Result<Reconciliation> {
        self.ask(source, request, Plan::refuse_if_early).await
    }

    /// Begins a reconciliation if `check` accepts its plan. What a plan leaves out is reported as an error.
    pub(crate) async fn ask(
        &self,
        source: &str,
        mut request: ReconcileRequest,
        check: fn(&Plan) -> Result<()>,
    ) -> Result<Reconciliation> {
        let name = source.to_owned();
        request.account = request.account.map(|name| name.to_lowercase());
        let apis = self.apis.clone();
        let checked = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let now = tx.now();
            let source = catalog.source_named(caller.workspace, &name)?;
            let order = plan::order(source, request, now)?;
            check(&Plan::of(tx, &apis, &catalog, source, &order, now)?)?;
            Ok((source.clone(), order))
        });
        let (source, order) = checked.await?;
        let db = &self.db;
        let begun = db.write(move |tx, caller| begin(tx, caller, &source, &order));
        begun.await
    }

    pub async fn get(&self, id: &str) -> Result<Reconciliation> {
        let malformed = |cause| Problem::new(404, "not_found", cause);
        let id: ReconciliationId = id.parse().map_err(malformed)?;
        let read = self.db.read(move |tx, caller| {
            let now = tx.now();
            let found = reconciliations::get(tx, caller.workspace, id, now)?;
            Ok(found.ok_or_else(|| Problem::not_found(format!("reconciliation {id}")))?)
        });
        read.await
    }

    pub async fn list(
        &self,
        source: &str,
        page: Paging<ReconciliationId>,
    ) -> Result<Page<Reconciliation>> {
        let name = source.to_owned();
        let read = self.db.read(move |tx, caller| {
            let source = tx.catalog()?.source_named(caller.workspace, &name)?.row.id;
            let now = tx.now();
            let found = reconciliations::list(tx, source, page, now)?;
            Ok(Page::cut(found, page.limit, |it| it.id))
        });
        read.await
    }
}
