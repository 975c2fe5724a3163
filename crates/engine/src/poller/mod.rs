//! Pollers: when each is due, and who may poll it.

mod poll;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::{Poll, Poller};
use rehook_model::config::ProviderKind;
use rehook_model::{Problem, SourceId, Time};
use rehook_providers::poller::Progress;
use rehook_store::Tx;
use rehook_store::pollers::{self, PollerRow};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::catalog::Source;
use crate::{Caller, Engine, Result};

/// How soon a poller whose node has died, or whose claim failed, is looked at again.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const WAIT_FOR_TURN: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// The version of the source that last polled. A new one is due at once.
    version: i64,
    due_at: Time,
    failures: u32,
    last_poll: Option<Poll>,
    progress: Progress,
}

impl State {
    fn due_at(&self, source: &Source) -> Time {
        if self.version < source.row.version {
            Time::default()
        } else {
            self.due_at
        }
    }
}

pub(crate) fn status(tx: &mut Tx<'_>, source: &Source) -> Result<Poller> {
    let State {
        due_at,
        failures,
        last_poll,
        progress,
        ..
    } = pollers::get(tx, source.row.id)?.state;
    Ok(Poller {
        cursor: progress.cursor().map(str::to_owned),
        last_poll,
        next_poll_at: due_at,
        failures,
    })
}

/// Keeps one task for each poller that is deployed.
pub(crate) async fn schedule(engine: Engine) {
    let (mut changes, mut tasks, mut running) = (
        engine.core.catalogs.changes(),
        JoinSet::new(),
        HashMap::<SourceId, _>::new(),
    );
    loop {
        while tasks.try_join_next().is_some() {}
        running.retain(|_, task: &mut tokio::task::AbortHandle| !task.is_finished());
        for source in engine
            .core
            .catalog()
            .live_sources()
            .filter(|source| source.config.provider == ProviderKind::Poller)
        {
            running
                .entry(source.row.id)
                .or_insert_with(|| tasks.spawn(keep_polling(engine.clone(), source.row.id)));
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

/// It rests, and does not end, while its source is removed, is off, or is no poller.
async fn keep_polling(engine: Engine, id: SourceId) {
    let mut changes = engine.core.catalogs.changes();
    let standing = |it: &Source| (it.row.version, it.row.deleted, it.row.enabled);
    loop {
        let source = engine.core.catalog().source(Some(id)).cloned();
        let seen = source.as_ref().map(|it| standing(it));
        let next = match source
            .filter(|source| !source.row.deleted && source.row.enabled)
            .filter(|source| source.config.provider == ProviderKind::Poller)
        {
            None => Time::NEVER,
            Some(source) => match poll_if_free(&engine, &source, false).await {
                Ok(Ok(_)) => continue,
                Ok(Err(next)) => next,
                Err(error) => {
                    tracing::warn!(source = source.row.name, %error, "cannot store a poll; trying again");
                    engine.core.clock.now() + LOOK_AGAIN
                }
            },
        };
        // A change to anything else costs this poller no look at the database.
        let changed = async {
            while changes.changed().await.is_ok() {
                let catalog = engine.core.catalog();
                let source = catalog.source(Some(id));
                if source.map(|it| standing(it)) != seen {
                    break;
                }
            }
        };
        tokio::select! {
            () = changed => {}
            () = engine.core.clock.sleep_until(next) => {}
        }
    }
}

/// Polls, or gives when to ask again. With `is_asked`, it need not be due.
async fn poll_if_free(
    engine: &Engine,
    source: &Arc<Source>,
    is_asked: bool,
) -> Result<Result<Poll, Time>> {
    let (id, node, now) = (source.row.id, engine.core.node, engine.core.clock.now());
    // This node's own polls take turns here, so a claim in its name that has no poll behind it is void.
    let _turn = source.polling.lock().await;
    let seen: PollerRow<State> = engine
        .core
        .store
        .read(move |tx| pollers::get(tx, id))
        .await?;
    if seen.node.is_some_and(|holder| holder != node) || seen.state.version > source.row.version {
        return Ok(Err(now + LOOK_AGAIN));
    }
    if !is_asked && seen.state.due_at(source) > now {
        return Ok(Err(seen.state.due_at));
    }
    let claim = PollerRow {
        node: Some(node),
        epoch: seen.epoch + 1,
        state: seen.state,
    };
    let claimed = engine.core.store.write(move |tx| {
        pollers::save_if_epoch(tx, id, claim.epoch - 1, &claim).map(|won| won.then_some(claim))
    });
    Ok(match claimed.await? {
        Some(claim) => poll::run(engine, source, claim)
            .await?
            .ok_or(now + LOOK_AGAIN),
        None => Err(now + LOOK_AGAIN),
    })
}

/// A poll that the store failed may have left its claim, which would keep other nodes out until the next is due.
async fn give_back(engine: Engine, source: Arc<Source>) {
    let (id, node) = (source.row.id, engine.core.node);
    loop {
        let turn = source.polling.lock().await;
        let given = engine.core.store.write(move |tx| {
            let mut row: PollerRow<State> = pollers::get(tx, id)?;
            match row.node.take() == Some(node) {
                true => pollers::save_if_epoch(tx, id, row.epoch, &row),
                false => Ok(false),
            }
        });
        if given.await.is_ok() {
            return;
        }
        drop(turn);
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

impl Engine {
    pub async fn poll(&self, caller: &Caller, name: &str) -> Result<Poll> {
        let (engine, workspace, name) = (self.clone(), caller.workspace, name.to_owned());
        let polling = async move {
            loop {
                let source = engine
                    .fresh_catalog()
                    .await?
                    .source_named(workspace, &name)?
                    .clone();
                if source.config.provider != ProviderKind::Poller {
                    return Err(Problem::refused(
                        "not_a_poller",
                        format!("{name} receives webhooks; only a poller can be polled"),
                    )
                    .into());
                }
                let polled = poll_if_free(&engine, &source, true).await;
                if polled.is_err() {
                    engine.in_background(give_back(engine.clone(), source));
                }
                match polled? {
                    Ok(Poll {
                        error: Some(cause), ..
                    }) => return Err(Problem::new(502, "poll_failed", cause).into()),
                    Ok(poll) => return Ok(poll),
                    Err(_) => tokio::time::sleep(WAIT_FOR_TURN).await,
                }
            }
        };
        // It goes on if the caller leaves, so that its claim is given back.
        let task = self.core.tasks.spawn(
            self.core
                .stopping
                .clone()
                .run_until_cancelled_owned(polling),
        );
        task.await
            .ok()
            .flatten()
            .unwrap_or(Err(rehook_store::Error::Closed.into()))
    }
}
