//! Signs of trouble with what a source receives.

use rehook_model::api::AlertKind;
use rehook_model::config::ProviderKind;
use rehook_model::{SourceId, Time};
use rehook_store::symptoms::{self, Refusal};
use rehook_store::{Tx, quarantine};

use super::baseline::Baselines;
use super::sign::{HOUR, Level, Sign};
use crate::base::{Catalog, Result, Source};
use crate::features::poller::state::poller_status;

const SAMPLE: usize = 50;
const FEWEST_SIGNED: u64 = 3;
/// Scanners post to any address, so it takes more of these.
const FEWEST_UNSIGNED: u64 = 20;
const FEWEST_FAILED_POLLS: u32 = 3;

pub(super) fn signs(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    baselines: &Baselines,
    now: Time,
) -> Result<Vec<Sign>> {
    let ids: Vec<SourceId> = catalog.live_sources().map(|it| it.row.id).collect();
    let mut refusals = symptoms::refusals(tx, &ids, SAMPLE)?;
    refusals.retain(|refusal| refusal.last_at >= now - HOUR);
    let in_use = quarantine::sources_in_use(tx)?;
    let mut signs = Vec::new();
    for source in catalog.live_sources() {
        let row = &source.row;
        let refusing = match in_use.contains(&row.id) {
            true => refused(tx, source, &refusals, now)?,
            false => None,
        };
        let silent = match source.config.provider {
            _ if !row.enabled => None,
            ProviderKind::Poller => failing_polls(tx, source)?,
            _ => baselines.silent_since(row.id).map(|since| {
                Level::Opens(format!(
                    "The source {0} has had no delivery since {since}, which is unusually long for it. \
                     Check that the provider still sends to it, and see: rehook quarantine {0}",
                    row.name
                ))
            }),
        };
        for (kind, level) in [
            (AlertKind::SignatureFailures, refusing),
            (AlertKind::SourceSilent, silent),
        ] {
            signs.extend(level.map(|level| level.about(row.workspace, kind, &row.name)));
        }
    }
    Ok(signs)
}

/// Nothing that a refused delivery says of itself is quoted, since anyone can send one.
fn refused(tx: &mut Tx<'_>, source: &Source, all: &[Refusal], now: Time) -> Result<Option<Level>> {
    let id = source.row.id;
    let name = &source.row.name;
    let count = |is_unsigned: bool| -> u64 {
        let own = all.iter().filter(|it| it.source == id);
        let alike = own.filter(|it| it.is_unsigned == is_unsigned);
        alike.map(|it| it.times).sum()
    };
    let signed = count(false);
    let unsigned = count(true);
    let dropped_at = quarantine::totals(tx, id)?.last_dropped_at;
    let is_dropping = dropped_at.is_some_and(|at| at >= now - HOUR);
    let opens = signed >= FEWEST_SIGNED || unsigned >= FEWEST_UNSIGNED || is_dropping;
    let lingers = signed > 0 || unsigned * 2 >= FEWEST_UNSIGNED;
    Ok(Level::of(opens, lingers, || {
        let fate = match is_dropping {
            true => "its quarantine cannot keep them all",
            false => "keeps them in its quarantine",
        };
        format!(
            "The source {name} is refusing deliveries for their signatures, and {fate}. \
             If the provider's secret has changed, add it to secrets and deploy. See: rehook quarantine {name}"
        )
    }))
}

fn failing_polls(tx: &mut Tx<'_>, source: &Source) -> Result<Option<Level>> {
    let failures = poller_status(tx, source)?.failures;
    let name = &source.row.name;
    let opens = failures >= FEWEST_FAILED_POLLS;
    Ok(Level::of(opens, failures > 0, || {
        format!(
            "The poller {name} finds nothing, as its polls keep failing. See why with: rehook poll {name}"
        )
    }))
}
