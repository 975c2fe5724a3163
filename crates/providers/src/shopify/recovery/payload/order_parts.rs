//! Refunds and fulfillments.

use serde_json::Value;

use super::{Body, customer, digits, items, lines, money};

/// Writes an amount as a JSON number, which webhooks do only in a refund's lines.
fn number(money: &Value) -> Value {
    let amount = money["amount"].as_str();
    amount
        .and_then(|it| it.parse::<serde_json::Number>().ok())
        .into()
}

fn refund_line(line: Body<'_>) -> Body<'_> {
    line.ids(&["id", "lineItem.id", "location.id"])
        .copy(&["quantity"])
        .enums(&["restockType"])
        .sets(&["subtotalSet", "totalTaxSet"])
        .convert(
            &[
                "subtotal=subtotalSet.shopMoney",
                "total_tax=totalTaxSet.shopMoney",
            ],
            number,
        )
        .objects(&["lineItem"], lines::line_item)
}

fn refund_shipping_line(line: Body<'_>) -> Body<'_> {
    line.ids(&["id", "shippingLine.id"])
        .sets(&["subtotalAmountSet"])
        .objects(&["shippingLine"], lines::shipping_line)
}

fn transaction(transaction: Body<'_>) -> Body<'_> {
    transaction
        .identified()
        .ids(&["parent_id=parentTransaction.id"])
        .times(&["createdAt", "processedAt"])
        .enums(&["kind", "status", "errorCode"])
        .copy(&[
            "gateway",
            "test",
            "paymentId",
            "currency=amountSet.presentmentMoney.currencyCode",
        ])
        .convert(&["amount=amountSet.presentmentMoney"], money::amount)
}

fn adjustment(adjustment: Body<'_>) -> Body<'_> {
    adjustment
        .ids(&["id"])
        .enums(&["reason"])
        .prices(&["amountSet", "taxAmountSet"])
}

pub(super) fn refund(refund: Body<'_>) -> Body<'_> {
    let node = refund.node;
    let id = digits(&node["id"]);
    let order_id = digits(&node["order"]["id"]);
    let restocks = items(&node["refundLineItems"]).any(|it| it["restockType"] != "NO_RESTOCK");
    let duties: Vec<_> = items(&node["duties"])
        .map(|it| (&it["amountSet"], 1))
        .collect();
    refund
        .identified()
        .times(&["createdAt", "processedAt"])
        .copy(&["note"])
        .objects(&["return"], Body::identified)
        .lists(&["refundLineItems"], refund_line)
        .lists(&["refundShippingLines"], refund_shipping_line)
        .lists(&["transactions"], |it| {
            transaction(it).set("order_id", order_id)
        })
        .lists(&["orderAdjustments"], |it| {
            adjustment(it)
                .set("order_id", order_id)
                .set("refund_id", id)
        })
        .lists(&["duties"], |it| {
            it.ids(&["duty_id=originalDuty.id"]).sets(&["amountSet"])
        })
        .set(
            "total_duties_set",
            money::set(&money::sum(&duties, &node["totalRefundedSet"])),
        )
        .set("order_id", order_id)
        .set("restock", restocks)
}

/// Returns the carrier's status. Until the carrier has reported, the display status is one of Shopify's own.
fn shipment_status(display: &Value) -> Value {
    let own = [
        "CANCELED",
        "FULFILLED",
        "MARKED_AS_FULFILLED",
        "SUBMITTED",
        "LABEL_VOIDED",
    ];
    let status = display.as_str().filter(|it| !own.contains(it));
    status.map(str::to_lowercase).into()
}

/// Builds a fulfillment as it appears in an order.
pub(super) fn fulfillment(fulfillment: Body<'_>) -> Body<'_> {
    let node = fulfillment.node;
    let tracking = &node["trackingInfo"];
    let all = |key: &str| {
        items(tracking)
            .filter_map(|it| it[key].as_str())
            .collect::<Value>()
    };
    let line = |it| {
        let it: &Value = it;
        lines::line_item(fulfillment.nested(&it["lineItem"]))
            .set("quantity", it["quantity"].clone())
    };
    let line_items: Value = items(&node["fulfillmentLineItems"]).map(line).collect();
    fulfillment
        .identified()
        .ids(&["order.id", "location.id"])
        .times(&["createdAt", "updatedAt"])
        .copy(&["name", "service=service.handle"])
        .enums(&["status"])
        .convert(&["shipment_status=displayStatus"], shipment_status)
        .objects(&["originAddress"], |it| {
            it.copy(&[
                "address1",
                "address2",
                "city",
                "zip",
                "provinceCode",
                "countryCode",
            ])
        })
        .set("line_items", line_items)
        .set("tracking_company", tracking[0]["company"].clone())
        .set("tracking_number", tracking[0]["number"].clone())
        .set("tracking_url", tracking[0]["url"].clone())
        .set("tracking_numbers", all("number"))
        .set("tracking_urls", all("url"))
}

pub(super) fn fulfillment_with_destination(body: Body<'_>) -> Body<'_> {
    fulfillment(body)
        .copy(&["email=order.email"])
        .objects(&["destination=order.shippingAddress"], customer::address)
}
