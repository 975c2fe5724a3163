//! The hook's lock.
//!
//! A hook's *lock* is the row lock on its row of `hooks`. A transaction takes it, and holds it until it ends. On
//! SQLite there is one writer, so taking it costs one read.
//!
//! Whatever changes a run after its creation, a batch, or the hook's pace must hold the lock. That gives:
//!
//! - one winner among simultaneous starts in a chain;
//! - `concurrency`, `rate` and `ordered` across all nodes, because claims are counted under it;
//! - a batch's tally that changes in the same commit as its runs.
//!
//! Three writes go without it, so that they never wait for a busy hook. Ingest adds first runs, which nothing else can
//! have seen yet. An attempt adds to its journal, fenced by its [lease](crate::queue::Lease). A run that ends wakes
//! its parent, which may belong to another hook.
//!
//! Locks are taken in this order: hooks by id, then the workspace, then rows of the queue.
//!
//! A store function that needs the lock takes one of these values. Only this module makes them, and their lifetime
//! keeps them inside the transaction.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use rehook_model::pace::Pace;
use rehook_model::{HookId, WorkspaceId};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Shows that the transaction holds one hook's lock.
#[derive(Debug, Clone, Copy)]
pub struct HookLock<'tx>(HookId, PhantomData<&'tx ()>);

impl HookLock<'_> {
    pub fn hook(self) -> HookId {
        self.0
    }
}

/// Shows that the transaction holds the lock of every hook that has run on the events that it works on.
#[derive(Debug, Clone, Copy)]
pub struct HookLocks<'tx>(PhantomData<&'tx ()>);

/// Takes the hook's lock, and reads its pace.
pub fn hook<'tx>(tx: &mut Tx<'tx>, hook: HookId) -> Result<(HookLock<'tx>, Pace)> {
    let lock = sql!("SELECT pace FROM hooks WHERE id = ?1 /*pg FOR UPDATE */");
    let pace = tx.value(lock, &params![hook])?;
    Ok((HookLock(hook, PhantomData), pace))
}

pub(crate) fn hooks<'tx>(tx: &mut Tx<'tx>, hooks: BTreeSet<HookId>) -> Result<HookLocks<'tx>> {
    for id in hooks {
        hook(tx, id)?;
    }
    Ok(HookLocks(PhantomData))
}

pub fn hooks_of_workspace<'tx>(tx: &mut Tx<'tx>, workspace: WorkspaceId) -> Result<HookLocks<'tx>> {
    let lock = sql!("SELECT id FROM hooks WHERE workspace_id = ?1 ORDER BY id /*pg FOR UPDATE */");
    tx.write(lock, &params![workspace])?;
    Ok(HookLocks(PhantomData))
}
