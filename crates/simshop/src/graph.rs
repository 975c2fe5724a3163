//! Records as GraphQL shows them. A connection is an array here, and a field left out is null.

use serde_json::{Value, json};

use crate::records::{Kind, Part, Record, UNIT_PRICE, gid, merge};

fn money(amount: u64) -> Value {
    let one = json!({ "amount": format!("{amount}.0"), "currencyCode": "USD" });
    json!({ "shopMoney": one, "presentmentMoney": one })
}

fn address(of: &Record, n: u64) -> Value {
    let customer = of.customer().to_string();
    json!({
        "id": gid("MailingAddress", n) + "?model_name=CustomerAddress",
        "firstName": "Customer", "lastName": customer, "name": format!("Customer {customer}"),
        "address1": format!("{n} Mill Lane"), "city": "Albany", "zip": "12207",
        "province": "New York", "provinceCode": "NY", "country": "United States", "countryCodeV2": "US",
    })
}

fn line_item(order: &Record, n: u64) -> Value {
    json!({
        "id": gid("LineItem", n), "name": "Enamel mug", "title": "Enamel mug", "sku": format!("MUG-{n}"),
        "quantity": 1, "currentQuantity": 1, "unfulfilledQuantity": u8::from(order.fulfillments.is_empty()),
        "isGiftCard": false, "requiresShipping": true, "taxable": true,
        "originalUnitPriceSet": money(UNIT_PRICE), "totalDiscountSet": money(0),
        "weight": { "unit": "KILOGRAMS", "value": 0.3 },
        "product": { "id": gid("Product", 1) },
        "variant": { "id": gid("ProductVariant", n), "inventoryItem": { "tracked": true } },
        "customAttributes": [], "taxLines": [], "duties": [],
        "discountAllocations": [{ "allocatedAmountSet": money(0), "discountApplication": { "index": 0 } }],
    })
}

fn part(type_name: &str, order: &Record, part: &Part) -> Value {
    json!({
        "__typename": type_name, "id": gid(type_name, part.id), "createdAt": part.created, "updatedAt": part.updated,
        "order": { "id": gid("Order", order.id), "email": order.email(), "shippingAddress": address(order, 1) },
    })
}

pub(crate) fn refund(order: &Record, it: &Part) -> Value {
    let line = |n| {
        json!({
            "id": gid("RefundLineItem", n), "quantity": 1, "restockType": "NO_RESTOCK",
            "subtotalSet": money(UNIT_PRICE), "totalTaxSet": money(0), "lineItem": line_item(order, n),
        })
    };
    let fields = json!({
        "totalRefundedSet": money(order.size * UNIT_PRICE),
        "processedAt": it.created, "refundLineItems": (1..=order.size).map(line).collect::<Value>(),
        "transactions": [transaction("REFUND", order, it.created)],
        "duties": [], "orderAdjustments": [], "refundShippingLines": [],
    });
    merge(fields, &part("Refund", order, it))
}

pub(crate) fn fulfillment(order: &Record, it: &Part) -> Value {
    let line = |n| json!({ "quantity": 1, "lineItem": line_item(order, n) });
    let fields = json!({
        "name": format!("#{}-F1", order.id % 1_000_000), "status": "SUCCESS", "displayStatus": "FULFILLED",
        "trackingInfo": [{ "company": "UPS", "number": "1Z999", "url": "https://example.com/track/1Z999" }],
        "service": { "handle": "manual" }, "location": { "id": gid("Location", 1) },
        "fulfillmentLineItems": (1..=order.size).map(line).collect::<Value>(),
    });
    merge(fields, &part("Fulfillment", order, it))
}

fn transaction(kind: &str, order: &Record, at: jiff::Timestamp) -> Value {
    json!({
        "id": gid("OrderTransaction", order.id), "kind": kind, "status": "SUCCESS", "gateway": "manual",
        "test": false, "createdAt": at, "processedAt": at, "amountSet": money(order.size * UNIT_PRICE),
    })
}

/// Builds one field of an order. Fields are built singly because a scan reads few fields of many orders.
fn order_field(it: &Record, name: &str) -> Value {
    let total = it.size * UNIT_PRICE;
    match name {
        "name" => format!("#{}", it.id % 1_000_000).into(),
        "number" => (it.id % 1_000_000).into(),
        "email" => it.email().into(),
        "currencyCode" | "presentmentCurrencyCode" => "USD".into(),
        "sourceName" => "web".into(),
        "processedAt" => json!(it.created),
        "cancelledAt" => json!(it.cancelled),
        "cancelReason" => json!(it.cancelled.map(|_| "CUSTOMER")),
        "displayFinancialStatus" => it.financial_status().into(),
        "displayFulfillmentStatus" if it.fulfillments.is_empty() => "UNFULFILLED".into(),
        "displayFulfillmentStatus" => "FULFILLED".into(),
        "confirmed" => true.into(),
        "test"
        | "taxesIncluded"
        | "taxExempt"
        | "dutiesIncluded"
        | "estimatedTaxes"
        | "customerAcceptsMarketing" => false.into(),
        "totalWeight" => (it.size * 300).to_string().into(),
        "totalPriceSet"
        | "subtotalPriceSet"
        | "currentTotalPriceSet"
        | "currentSubtotalPriceSet" => money(total),
        "totalOutstandingSet" => money(it.paid.map_or(total, |_| 0)),
        "totalTaxSet"
        | "totalDiscountsSet"
        | "totalShippingPriceSet"
        | "totalTipReceivedSet"
        | "currentTotalTaxSet"
        | "currentTotalDiscountsSet"
        | "currentShippingPriceSet" => money(0),
        "totalCashRoundingAdjustment" => json!({ "paymentSet": money(0), "refundSet": money(0) }),
        "billingAddress" | "shippingAddress" => address(it, 1),
        "customer" => merge(
            customer(it, 1),
            &json!({ "id": gid("Customer", 1), "createdAt": it.created, "updatedAt": it.created }),
        ),
        "lineItems" => (1..=it.size).map(|n| line_item(it, n)).collect(),
        "shippingLines" => json!([{
            "id": gid("ShippingLine", 1), "title": "Free shipping", "isRemoved": false,
            "originalPriceSet": money(0), "discountedPriceSet": money(0), "currentDiscountedPriceSet": money(0),
            "taxLines": [], "discountAllocations": [],
        }]),
        "transactions" => it
            .paid
            .iter()
            .map(|at| transaction("SALE", it, *at))
            .collect(),
        "refunds" => it.refunds.iter().map(|part| refund(it, part)).collect(),
        "fulfillments" => it
            .fulfillments
            .iter()
            .map(|part| fulfillment(it, part))
            .collect(),
        "customAttributes" | "taxLines" | "discountApplications" | "paymentGatewayNames" => {
            json!([])
        }
        _ => Value::Null,
    }
}

fn customer(of: &Record, addresses: u64) -> Value {
    json!({
        "firstName": "Customer", "lastName": of.customer().to_string(), "state": "ENABLED", "verifiedEmail": true,
        "taxExempt": false, "taxExemptions": [], "defaultEmailAddress": { "emailAddress": of.email() },
        "amountSpent": { "amount": "0.0", "currencyCode": "USD" },
        "defaultAddress": address(of, 1), "addressesV2": (1..=addresses).map(|n| address(of, n)).collect::<Value>(),
    })
}

fn product(it: &Record) -> Value {
    let size = |n| format!("Size {n}");
    let variant = |n| {
        json!({
            "id": gid("ProductVariant", n), "title": size(n), "position": n, "sku": format!("MUG-{n}"),
            "price": format!("{UNIT_PRICE}.00"), "taxable": true, "inventoryPolicy": "DENY", "inventoryQuantity": 5,
            "createdAt": it.created, "updatedAt": it.updated, "inventoryItem": { "id": gid("InventoryItem", n) },
            "selectedOptions": [{ "name": "Size", "value": size(n) }],
        })
    };
    json!({
        "title": "Enamel mug", "handle": "enamel-mug", "descriptionHtml": "<p>Holds coffee.</p>", "vendor": "Acme",
        "productType": "Mugs", "status": "ACTIVE", "publishedAt": it.created, "hasVariantsThatRequiresComponents": false,
        "options": [{ "id": gid("ProductOption", 1), "name": "Size", "position": 1, "values": (1..=it.size).map(size).collect::<Value>() }],
        "variants": (1..=it.size).map(variant).collect::<Value>(), "media": [], "images": [],
    })
}

pub(crate) fn level_gid(it: &Record) -> String {
    let level = gid("InventoryLevel", it.id);
    format!("{level}?inventory_item_id={}", it.item_id)
}

pub(crate) fn field(it: &Record, name: &str) -> Value {
    if let Some(value) = it.overrides.get(name) {
        return value.clone();
    }
    let type_name = match it.kind {
        Kind::Order => "Order",
        Kind::Product => "Product",
        Kind::Customer => "Customer",
        Kind::Level => "InventoryLevel",
        Kind::Deletion => "BasicEvent",
    };
    match (it.kind, name) {
        (_, "__typename") => type_name.into(),
        (Kind::Level, "id") => level_gid(it).into(),
        (_, "id") => gid(type_name, it.id).into(),
        (_, "legacyResourceId") => it.id.to_string().into(),
        (_, "createdAt") => json!(it.created),
        (_, "updatedAt") => json!(it.updated),
        (_, "tags") => json!(it.tags),
        (Kind::Order, _) => order_field(it, name),
        (Kind::Product, _) => product(it)[name].take(),
        (Kind::Customer, _) => customer(it, it.size)[name].take(),
        (Kind::Level, "item") => json!({ "id": gid("InventoryItem", it.item_id) }),
        (Kind::Level, "location") => json!({ "id": gid("Location", it.location_id) }),
        (Kind::Level, "quantities") => json!([{ "name": "available", "quantity": it.size }]),
        (Kind::Deletion, "action") => "destroy".into(),
        (Kind::Deletion, "subjectType") => "PRODUCT".into(),
        (Kind::Deletion, "subjectId") => gid("Product", it.id).into(),
        _ => Value::Null,
    }
}
