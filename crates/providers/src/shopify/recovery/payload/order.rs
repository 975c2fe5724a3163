//! An order.

use serde_json::Value;
use url::{Position, Url};

use super::{Body, customer, items, lines, money, order_parts};

/// A shop's first order has the `number` 1 and the `order_number` 1001.
const NUMBER_OFFSET: u64 = 1_000;

fn fulfillment_status(display: &Value) -> Value {
    match display.as_str() {
        Some("FULFILLED") => "fulfilled".into(),
        Some("PARTIALLY_FULFILLED") => "partial".into(),
        Some("RESTOCKED") => "restocked".into(),
        _ => Value::Null,
    }
}

/// A webhook names the landing page without its host.
fn path_of(url: &Value) -> Value {
    let parsed = url.as_str().and_then(|it| it.parse::<Url>().ok());
    parsed.map_or_else(|| url.clone(), |it| it[Position::BeforePath..].into())
}

fn totals(order: Body<'_>) -> Body<'_> {
    let node = order.node;
    let quantity = |line: &Value| line["quantity"].as_u64().unwrap_or_default();
    let lines: Vec<_> = items(&node["lineItems"])
        .map(|line| (&line["originalUnitPriceSet"], quantity(line)))
        .collect();
    order
        .prices(&[
            "subtotalPriceSet",
            "totalDiscountsSet",
            "totalPriceSet",
            "totalTaxSet",
        ])
        .prices(&["currentSubtotalPriceSet", "currentTotalDiscountsSet"])
        .prices(&["currentTotalPriceSet", "currentTotalTaxSet"])
        .price(
            "total_line_items_price",
            &money::sum(&lines, &node["totalPriceSet"]),
        )
        .sets(&["totalShippingPriceSet", "currentShippingPriceSet"])
        .sets(&["currentTotalAdditionalFeesSet", "currentTotalDutiesSet"])
        .sets(&["originalTotalAdditionalFeesSet", "originalTotalDutiesSet"])
        .sets(&[
            "total_cash_rounding_payment_adjustment_set=totalCashRoundingAdjustment.paymentSet",
            "total_cash_rounding_refund_adjustment_set=totalCashRoundingAdjustment.refundSet",
        ])
        .convert(
            &[
                "total_outstanding=totalOutstandingSet.shopMoney",
                "total_tip_received=totalTipReceivedSet.shopMoney",
            ],
            money::amount,
        )
        .convert(&["totalWeight"], |grams| {
            grams.as_str().and_then(|it| it.parse::<u64>().ok()).into()
        })
}

fn payment_terms(terms: Body<'_>) -> Body<'_> {
    terms
        .ids(&["id"])
        .copy(&["dueInDays", "paymentTermsName"])
        .enums(&["paymentTermsType"])
}

pub(super) fn order(order: Body<'_>) -> Body<'_> {
    let node = order.node;
    let codes = items(&node["discountApplications"]).filter(|it| it["code"].is_string());
    let codes: Value = codes
        .map(|it| lines::discount_code(order.nested(it), node))
        .collect();
    totals(order)
        .identified()
        .times(&[
            "createdAt",
            "updatedAt",
            "processedAt",
            "closedAt",
            "cancelledAt",
        ])
        .copy(&[
            "name",
            "email",
            "contact_email=email",
            "phone",
            "note",
            "test",
            "poNumber",
        ])
        .copy(&[
            "confirmed",
            "confirmationNumber",
            "cartToken",
            "checkoutToken",
            "customerLocale",
        ])
        .copy(&[
            "dutiesIncluded",
            "estimatedTaxes",
            "taxesIncluded",
            "taxExempt",
        ])
        .copy(&[
            "currency=currencyCode",
            "presentment_currency=presentmentCurrencyCode",
        ])
        .copy(&[
            "browser_ip=clientIp",
            "buyer_accepts_marketing=customerAcceptsMarketing",
        ])
        .copy(&[
            "order_number=number",
            "order_status_url=statusPageUrl",
            "paymentGatewayNames",
        ])
        .copy(&[
            "sourceIdentifier",
            "sourceName",
            "source_url=registeredSourceUrl",
            "referring_site=referrerUrl",
        ])
        .ids(&[
            "app.id",
            "merchantOfRecordApp.id",
            "location_id=retailLocation.id",
        ])
        .enums(&["cancelReason", "financial_status=displayFinancialStatus"])
        .convert(
            &["fulfillment_status=displayFulfillmentStatus"],
            fulfillment_status,
        )
        .convert(&["landing_site=landingPageUrl"], path_of)
        .convert(&["number"], |it| {
            it.as_u64()
                .and_then(|it| it.checked_sub(NUMBER_OFFSET))
                .into()
        })
        .tags()
        .attributes("note_attributes=customAttributes")
        .objects(&["billingAddress", "shippingAddress"], customer::address)
        .objects(&["customer"], customer::customer)
        .objects(&["paymentTerms"], payment_terms)
        .lists(&["lineItems"], lines::line_item)
        .lists(&["shippingLines"], lines::shipping_line)
        .lists(&["taxLines"], lines::tax_line)
        .lists(&["discountApplications"], lines::discount_application)
        .lists(&["refunds"], order_parts::refund)
        .lists(&["fulfillments"], order_parts::fulfillment)
        .set("discount_codes", codes)
}
