//! Lets a reader of the run stream see the attempts that end on other nodes. Nothing is written while nobody reads.

use rehook_model::NodeId;
use rehook_store::relay::{self, Ended};

use crate::{Engine, Result};

/// Passes on what has `ended` here, and brings in what has ended elsewhere.
pub(super) async fn exchange(
    engine: &Engine,
    mut followers: Vec<NodeId>,
    ended: Vec<Ended>,
) -> Result<()> {
    let core = &engine.core;
    let (node, has_readers) = (core.node, core.ended.receiver_count() > 0);
    let is_following = followers.contains(&node);
    followers.retain(|follower| *follower != node && !ended.is_empty());
    if followers.is_empty() && !has_readers && !is_following {
        return Ok(());
    }
    let exchanged = engine.write(move |core, tx, _| {
        let has_readers = core.ended.receiver_count() > 0;
        if has_readers != is_following {
            relay::set_following(tx, node, has_readers)?;
        }
        for follower in followers {
            relay::tell(tx, follower, &ended)?;
        }
        Ok(relay::take(tx, node)?)
    });
    for ended in exchanged.await? {
        core.ended.send(ended).ok();
    }
    Ok(())
}
