//! The lines of an order: items, shipping, taxes and discounts.

use serde_json::Value;

use super::{Body, money};

pub(super) fn tax_line(line: Body<'_>) -> Body<'_> {
    line.copy(&["title", "rate", "channelLiable"])
        .prices(&["priceSet"])
}

fn with_taxes_and_discounts(line: Body<'_>) -> Body<'_> {
    line.lists(&["taxLines"], tax_line)
        .lists(&["discountAllocations"], |it| {
            it.prices(&["amount=allocatedAmountSet"])
                .copy(&["discountApplication.index"])
        })
}

fn grams(weight: &Value) -> Value {
    let unit = match weight["unit"].as_str() {
        Some("KILOGRAMS") => 1_000.0,
        Some("POUNDS") => 453.592_37,
        Some("OUNCES") => 28.349_523_125,
        _ => 1.0,
    };
    ((weight["value"].as_f64().unwrap_or_default() * unit).round() as u64).into()
}

fn duty(duty: Body<'_>) -> Body<'_> {
    duty.identified()
        .copy(&["countryCodeOfOrigin", "harmonizedSystemCode"])
        .sets(&["price_set=price"])
        .lists(&["taxLines"], tax_line)
}

pub(super) fn line_item(line: Body<'_>) -> Body<'_> {
    let node = line.node;
    let status = match (
        node["unfulfilledQuantity"].as_u64(),
        node["currentQuantity"].as_u64(),
    ) {
        (Some(0), Some(1..)) => Some("fulfilled"),
        (Some(left), Some(all)) if left < all => Some("partial"),
        _ => None,
    };
    let is_tracked = node["variant"]["inventoryItem"]["tracked"] == true;
    with_taxes_and_discounts(line)
        .identified()
        .copy(&[
            "name",
            "title",
            "variantTitle",
            "sku",
            "vendor",
            "quantity",
            "currentQuantity",
        ])
        .copy(&["requiresShipping", "taxable", "gift_card=isGiftCard"])
        .copy(&[
            "fulfillable_quantity=unfulfilledQuantity",
            "fulfillment_service=fulfillmentService.handle",
        ])
        .ids(&[
            "product.id",
            "variant.id",
            "sales_line_item_group_id=lineItemGroup.id",
        ])
        .prices(&["price=originalUnitPriceSet", "totalDiscountSet"])
        .convert(&["grams=weight"], grams)
        .attributes("properties=customAttributes")
        .lists(&["duties"], duty)
        .set("fulfillment_status", status)
        .set("product_exists", node["product"].is_object())
        .set(
            "variant_inventory_management",
            is_tracked.then_some("shopify"),
        )
}

pub(super) fn shipping_line(line: Body<'_>) -> Body<'_> {
    with_taxes_and_discounts(line)
        .ids(&["id", "requestedFulfillmentService.id"])
        .copy(&[
            "title",
            "code",
            "source",
            "phone",
            "carrierIdentifier",
            "isRemoved",
        ])
        .prices(&["price=originalPriceSet", "discountedPriceSet"])
        .sets(&["currentDiscountedPriceSet"])
}

fn value_type(application: &Value) -> &'static str {
    if application["value"]["percentage"].is_null() {
        "fixed_amount"
    } else {
        "percentage"
    }
}

pub(super) fn discount_application(application: Body<'_>) -> Body<'_> {
    let node = application.node;
    let (kind, own): (_, &[&str]) = match node["__typename"].as_str() {
        Some("DiscountCodeApplication") => ("discount_code", &["code"]),
        Some("ManualDiscountApplication") => ("manual", &["title", "description"]),
        Some("ScriptDiscountApplication") => ("script", &["title"]),
        _ => ("automatic", &["title"]),
    };
    let value = match &node["value"]["percentage"] {
        Value::Null => node["value"]["amount"].clone(),
        percentage => percentage.to_string().into(),
    };
    application
        .enums(&["allocationMethod", "targetSelection", "targetType"])
        .copy(own)
        .set("type", kind)
        .set("value", value)
        .set("value_type", value_type(node))
}

/// A code's amount is all that it took off the order's lines.
pub(super) fn discount_code<'a>(application: Body<'a>, order: &Value) -> Body<'a> {
    let node = application.node;
    let lines = super::items(&order["lineItems"]).chain(super::items(&order["shippingLines"]));
    let allocated: Vec<_> = lines
        .flat_map(|line| super::items(&line["discountAllocations"]))
        .filter(|it| it["discountApplication"]["index"] == node["index"])
        .map(|it| (&it["allocatedAmountSet"], 1))
        .collect();
    let total = money::sum(&allocated, &order["totalPriceSet"]);
    let kind = if node["targetType"] == "SHIPPING_LINE" {
        "shipping"
    } else {
        value_type(node)
    };
    application
        .copy(&["code"])
        .set("amount", money::amount(&total["shopMoney"]))
        .set("type", kind)
}
