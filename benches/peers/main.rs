//! Rehook's workloads, and on request the same against its peers. `cargo bench --bench peers -- --help` tells how.

#![allow(clippy::unwrap_used)]

#[path = "../figures/mod.rs"]
mod figures;
#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
mod install;
mod load;
mod measure;
mod options;
#[path = "../expiry/order.rs"]
mod order;
mod sink;
mod systems;
mod table;
mod workload;

use std::process::ExitCode;

use clap::Parser;

use self::install::Installed;
use self::load::Orders;
use self::options::Options;
use self::systems::{Contender, Postgres, Tools};
use self::table::Table;
use self::workload::{Task, Workload};

/// With no PostgreSQL, it leaves out the workloads that need one, unless they were asked for by name.
fn workloads(options: &Options, tools: &Tools) -> Result<Vec<Workload>, String> {
    let mut workloads = options.workloads();
    let is_needed_by_peers = options.peers().iter().any(|it| it.is_on_postgres());
    if (is_needed_by_peers || workloads.iter().any(|it| it.is_on_postgres()))
        && let Err(cause) = Postgres::start(tools, tools.new_folder().path())
    {
        if is_needed_by_peers || options.names_workloads() {
            return Err(cause);
        }
        eprintln!("Leaving out the workloads on PostgreSQL: {cause}");
        workloads.retain(|it| !it.is_on_postgres());
    }
    Ok(workloads)
}

fn run(options: &Options) -> Result<(), String> {
    let (peers, folder) = (options.peers(), options.folder()?);
    let tools = Tools {
        rehook: options.rehook()?,
        peers: (!peers.is_empty())
            .then(|| Installed::ensure(&folder.join("installed")))
            .transpose()?,
        folder,
    };
    let workloads = workloads(options, &tools)?;
    let (orders, mut table) = (Orders::invent(), Table::default());
    // Each round gives everyone a turn, so that a machine whose speed drifts favours nobody.
    for round in 1..=options.rounds {
        for task in Task::ALL {
            let count = options.count.unwrap_or(task.usual_count());
            let wanted = workloads.iter().filter(|it| it.task() == task);
            let mut contenders = Vec::from_iter(wanted.copied().map(Contender::Rehook));
            if !contenders.is_empty() {
                contenders.extend(peers.iter().map(|peer| Contender::Peer(*peer, task)));
            }
            for contender in contenders {
                eprint!("Round {round}, {task}, {contender}: ");
                let figures = measure::once(contender, count, &orders, &tools)?;
                eprintln!("{:.0} a second", figures.rate);
                table.add(contender, figures);
            }
        }
    }
    println!(
        "\nMedians of {}, on {} cores, with orders of {:.1} KB over {} connections.\n",
        options.rounds,
        std::thread::available_parallelism().unwrap(),
        orders.mean_size() / 1e3,
        load::CONNECTIONS,
    );
    table.print(&workloads, &peers);
    Ok(())
}

fn main() -> ExitCode {
    let options = Options::parse();
    rlimit::increase_nofile_limit(u64::MAX).ok();
    match run(&options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}
