//! What one run's actions can reach.

use std::sync::Arc;

use parking_lot::Mutex;
use rehook_egress::Client;
use rehook_model::SourceId;
use rehook_store::queue::Due;

use crate::base::{Catalog, Db, Hook};

pub(crate) struct ActionContext {
    pub db: Db,
    /// Reaches only public addresses, and the private ranges that the server allows.
    pub guarded: Client,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    pub source: Option<SourceId>,
    pub account: Option<String>,
    /// A dry run has none.
    pub run: Option<Arc<Due>>,
    /// The destinations that have answered well.
    pub reached: Mutex<Vec<String>>,
}

impl ActionContext {
    /// The client for addresses that come from the workspace's settings.
    pub fn client_for_settings(&self) -> Client {
        self.db
            .catalog()
            .client_for_settings(self.hook.row.workspace, &self.guarded)
    }

    pub fn note_reached(&self, destination: String) {
        let mut reached = self.reached.lock();
        if !reached.contains(&destination) {
            reached.push(destination);
        }
    }
}
