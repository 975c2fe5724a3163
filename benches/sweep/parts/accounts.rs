//! One shop against a thousand, each with credentials of its own.

use jiff::{SignedDuration, Timestamp};
use rehook_simshop::{Shop, Shops};
use serde_json::json;

use super::{FORWARDED, START_UP, UNHOOKED, look_ups, pages, reconcile};
use crate::harness::{App, Database, Delivery};
use crate::rig::sink::Sink;
use crate::rig::{load, probe};
use crate::table::Table;

const EVENTS: usize = 3_000;
const LOST: usize = 1_000;

fn domain(number: usize) -> String {
    format!("shop-{number}.myshopify.com")
}

fn orders(topic: &str, accounts: usize) -> Vec<Delivery> {
    let orders = load::orders(topic, 2_000, EVENTS).into_iter().zip(0..);
    let of_shop = |(order, place): (Delivery, usize)| {
        order.header("x-shopify-shop-domain", &domain(place % accounts))
    };
    orders.map(of_shop).collect()
}

fn credentials(shop: &Shop) -> String {
    let (name, url, token) = (shop.domain(), shop.base_url(), shop.token());
    format!("[sources.shop.accounts.'{name}']\nbase_url = '{url}'\naccess_token = '{token}'\n")
}

pub fn measure(database: Database) -> Table {
    let (mut table, sink) = (Table::new("Accounts"), Sink::start());
    let hook = format!(
        "[hooks.app]\nsource = 'shop'\ntopics = ['{FORWARDED}']\nforward = '{}'\n",
        sink.url
    );
    for accounts in [1, 1_000] {
        table.case(accounts);
        let (mut app, server) = (App::serve(database, &hook, &[]), Shops::start().unwrap());
        let took = load::send(&app, &orders(UNHOOKED, accounts));
        table.each("Ingest from new accounts", took, EVENTS);

        let shops: Vec<_> = (0..accounts).map(|it| server.add(&domain(it))).collect();
        let config = shops.iter().map(credentials).collect::<String>() + &hook;
        table.time(
            "Deploy of their credentials",
            probe::time(|| app.configure(&config)),
        );
        let live = orders(FORWARDED, accounts);
        let took = sink.time(EVENTS, || load::send(&app, &live));
        table.each("Forward", took, EVENTS);

        let from = Timestamp::now() - SignedDuration::from_hours(24);
        for (place, shop) in shops.iter().cycle().take(LOST).enumerate() {
            shop.set_budget(1e9, 1e9);
            shop.create_order(from + SignedDuration::from_secs(place as i64 + 1));
        }
        let took = probe::time(|| assert_eq!(reconcile(&app, from)["recovered"], LOST));
        table.time("Reconciliation of 1,000 lost orders", took);
        let took = probe::time(|| assert_eq!(reconcile(&app, from)["gaps"], 0));
        table.time("Reconciliation with none lost", took);

        let add = || {
            let path = format!(
                "/api/sources/shop/accounts/{}",
                domain(rand::random::<u32>() as usize)
            );
            let answer = app.put(&path, json!({ "accessToken": "shpat_of_a_new_shop" }));
            assert!(answer.status < 300, "{answer:?}");
        };
        table.time("API: one more account", probe::typical(add));
        let paths = "/api/sources /api/sources/shop/accounts /metrics / /runs /sources /sources/shop \
                     /sources/shop/accounts /sources/shop/settings /sources/shop/reconciliations /recover";
        pages(&mut table, &app, paths);
        look_ups(
            &mut table,
            &app,
            &["sources", "runs --account shop-0.myshopify.com"],
        );
        table.time_under("Start-up", probe::start_up(&mut app), START_UP);
    }
    table
}
