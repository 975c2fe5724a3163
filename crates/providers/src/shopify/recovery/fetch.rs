//! Fetches records in full, with every page of everything nested in them.

use std::collections::HashMap;

use rehook_model::journal::Failure;
use serde_json::{Value, json};

use super::documents::{by_ids, connections};
use super::payload::{items, type_of};
use super::session::{Page, Session};
use crate::shopify::share::Query;

/// Fetches the records that still exist, keyed by id, with each connection as an array. The ids must be of one type.
pub(super) async fn in_full(
    session: &Session,
    ids: &[&str],
) -> Result<HashMap<String, Value>, Failure> {
    let mut records = of_one_type(session, ids).await?;
    // An order's own query can afford only the ids of its refunds and fulfillments, so they are fetched separately.
    for field in ["refunds", "fulfillments"] {
        let listed = records.values().flat_map(|record| items(&record[field]));
        let ids: Vec<&str> = listed.filter_map(|it| it["id"].as_str()).collect();
        let mut parts = of_one_type(session, &ids).await?;
        for list in records.values_mut().filter_map(|it| it.get_mut(field)) {
            *list = items(list)
                .filter_map(|it| parts.remove(it["id"].as_str()?))
                .collect();
        }
    }
    Ok(records)
}

async fn of_one_type(
    session: &Session,
    mut ids: &[&str],
) -> Result<HashMap<String, Value>, Failure> {
    let mut records = HashMap::new();
    let Some(type_name) = ids.first().and_then(|id| type_of(id)) else {
        return Ok(records);
    };
    let document = by_ids(type_name);
    let is_whole = |(node, id): (&Value, &&str)| {
        node.is_null()
            || (node["id"] == *id
                && connections(type_name).all(|it| Page::read(&node[it.field]).is_some()))
    };
    while !ids.is_empty() {
        let query = Query {
            document: &document,
            most: ids.len(),
            guess: 400.0,
            variables: &|count| json!({ "ids": ids[..count] }),
        };
        let read = |mut data: Value, count| {
            let nodes = std::mem::take(data.get_mut("nodes")?.as_array_mut()?);
            (nodes.len() == count && nodes.iter().zip(ids).all(is_whole)).then_some(nodes)
        };
        let nodes = session.ask(query, read).await?;
        let (fetched, rest) = ids.split_at(nodes.len());
        for (id, mut node) in fetched.iter().zip(nodes) {
            if !node.is_null() {
                read_nested_pages(session, type_name, &mut node).await?;
                records.insert((*id).to_owned(), node);
            }
        }
        ids = rest;
    }
    Ok(records)
}

async fn read_nested_pages(
    session: &Session,
    type_name: &str,
    node: &mut Value,
) -> Result<(), Failure> {
    for connection in connections(type_name) {
        let Some(Page { mut nodes, next }) = Page::read(&node[connection.field]) else {
            continue;
        };
        if next.is_some() {
            let document = connection.next_pages(type_name);
            let pointer = format!("/node/{}", connection.field);
            let variables = json!({ "id": node["id"] });
            let later_pages = session.all_pages(&document, variables, &pointer, next);
            nodes.extend(later_pages.await?);
        }
        node[connection.field] = nodes.into();
    }
    Ok(())
}
