//! Announces each attempt as it ends, to readers on any node. Nothing is written while nobody reads.

use parking_lot::Mutex;
use rehook_model::NodeId;
use rehook_store::relay::{self, Ended};
use tokio::sync::broadcast;

use crate::base::{Db, Result};

pub(crate) struct RunStream {
    db: Db,
    ended: broadcast::Sender<Ended>,
    /// On a shared database, the attempts that other nodes have not been told of.
    to_relay: Mutex<Vec<Ended>>,
}

impl RunStream {
    pub fn new(db: Db) -> Self {
        Self {
            db,
            ended: broadcast::Sender::new(1_024),
            to_relay: Mutex::default(),
        }
    }

    pub fn publish(&self, ended: Ended) {
        // Sending fails only when nobody is listening.
        self.ended.send(ended).ok();
        if self.db.store.is_shared() {
            self.to_relay.lock().push(ended);
        }
    }

    pub async fn subscribe(&self) -> Result<broadcast::Receiver<Ended>> {
        let receiver = self.ended.subscribe();
        if self.db.store.is_shared() {
            let node = self.db.node.id;
            self.db
                .write(move |tx| Ok(relay::set_following(tx, node, true)?))
                .await?;
        }
        Ok(receiver)
    }

    /// Passes on what has ended here to the nodes that follow the stream, and brings in what has ended elsewhere.
    pub async fn exchange(&self, mut followers: Vec<NodeId>) -> Result<()> {
        let ended = std::mem::take(&mut *self.to_relay.lock());
        let node = self.db.node.id;
        let is_following = followers.contains(&node);
        followers.retain(|follower| *follower != node && !ended.is_empty());
        if followers.is_empty() && self.ended.receiver_count() == 0 && !is_following {
            return Ok(());
        }
        let sender = self.ended.clone();
        let exchanged = self.db.write(move |tx| {
            let has_readers = sender.receiver_count() > 0;
            if has_readers != is_following {
                relay::set_following(tx, node, has_readers)?;
            }
            for follower in followers {
                relay::tell(tx, follower, &ended)?;
            }
            Ok(relay::take(tx, node)?)
        });
        for ended in exchanged.await? {
            self.ended.send(ended).ok();
        }
        Ok(())
    }
}
