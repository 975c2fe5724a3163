//! An invented order with the fields of Shopify's `orders/create`, so that it compresses about as a real one does.

use rand::random_range;

fn word() -> String {
    const SYLLABLES: [&str; 16] = [
        "an", "bel", "cor", "da", "el", "fin", "gra", "ho", "is", "ka", "lum", "mer", "no", "pra",
        "sul", "ton",
    ];
    (0..3).map(|_| SYLLABLES[random_range(0..16)]).collect()
}

fn id() -> u64 {
    random_range(1_000_000_000_000..9_000_000_000_000)
}

fn token() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn time() -> String {
    let (minute, second) = (random_range(10..60), random_range(10..60));
    format!("2026-10-18T09:{minute}:{second}-04:00")
}

/// A price, and the same again as a set.
fn money(name: &str) -> String {
    let amount = format!("{}.{}", random_range(1..400), random_range(10..100));
    let one = format!(r#"{{"amount":"{amount}","currency_code":"USD"}}"#);
    format!(r#""{name}":"{amount}","{name}_set":{{"shop_money":{one},"presentment_money":{one}}}"#)
}

fn tax_lines() -> String {
    let (rate, price) = (random_range(10..99), money("price"));
    format!(
        r#""tax_lines":[{{"channel_liable":false,{price},"rate":0.0{rate},"title":"State Tax"}}]"#
    )
}

pub fn line_item() -> String {
    let (item, product, variant, title, kind, vendor) = (id(), id(), id(), word(), word(), word());
    let (grams, price, discount, taxes) = (
        random_range(50..3_000),
        money("price"),
        money("total_discount"),
        tax_lines(),
    );
    format!(
        r#"{{"id":{item},"admin_graphql_api_id":"gid://shopify/LineItem/{item}","attributed_staffs":[],"current_quantity":1,"fulfillable_quantity":1,"fulfillment_service":"manual","fulfillment_status":null,"gift_card":false,"grams":{grams},"name":"{title} - {kind}",{price},"product_exists":true,"product_id":{product},"properties":[],"quantity":1,"requires_shipping":true,"sku":"{kind}-{grams}","taxable":true,"title":"{title}",{discount},"variant_id":{variant},"variant_inventory_management":"shopify","variant_title":"{kind}","vendor":"{vendor}",{taxes},"duties":[],"discount_allocations":[]}}"#
    )
}

pub fn order(number: u64) -> String {
    let (first, last, street, city, at, updated) = (word(), word(), word(), word(), time(), time());
    let (customer, checkout, shipping, zip) = (id(), id(), id(), random_range(10_000..99_999));
    let (north, west): (f32, f32) = (random_range(25.0..49.0), random_range(70.0..120.0));
    let address = format!(
        r#"{{"first_name":"{first}","address1":"{} {street} Street","phone":"+1555{}","city":"{city}","zip":"{zip}","province":"Ohio","country":"United States","last_name":"{last}","address2":null,"company":null,"latitude":{north},"longitude":-{west},"name":"{first} {last}","country_code":"US","province_code":"OH"}}"#,
        zip % 997,
        id() % 10_000_000,
    );
    let totals = [
        "current_subtotal_price",
        "current_total_discounts",
        "current_total_price",
        "current_total_tax",
        "subtotal_price",
        "total_discounts",
        "total_line_items_price",
        "total_price",
        "total_tax",
    ];
    let (totals, email) = (
        totals.map(money).join(","),
        format!("{first}.{last}@example.com"),
    );
    let items: Vec<String> = (0..random_range(1..=5)).map(|_| line_item()).collect();
    let (items, taxes, price, discounted) = (
        items.join(","),
        tax_lines(),
        money("price"),
        money("discounted_price"),
    );
    let (cart, checkout_token, order_token, key, reference) =
        (token(), token(), token(), token(), token());
    let ip = format!("203.0.113.{}", zip % 255);
    format!(
        r##"{{"id":{number},"admin_graphql_api_id":"gid://shopify/Order/{number}","app_id":580111,"browser_ip":"{ip}","buyer_accepts_marketing":false,"cancel_reason":null,"cancelled_at":null,"cart_token":"{cart}","checkout_id":{checkout},"checkout_token":"{checkout_token}","client_details":{{"accept_language":"en-US","browser_height":null,"browser_ip":"{ip}","browser_width":null,"session_hash":null,"user_agent":"Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1"}},"closed_at":null,"company":null,"confirmation_number":"{zip:X}","confirmed":true,"contact_email":"{email}","created_at":"{at}","currency":"USD",{totals},"customer_locale":"en-US","device_id":null,"discount_codes":[],"duties_included":false,"email":"{email}","estimated_taxes":false,"financial_status":"paid","fulfillment_status":null,"landing_site":"/products/{street}?utm_source=newsletter&utm_medium=email","landing_site_ref":null,"location_id":null,"merchant_of_record_app_id":null,"name":"#{zip}","note":null,"note_attributes":[],"number":{zip},"order_number":{zip},"order_status_url":"https://shop.example.com/orders/{order_token}/authenticate?key={key}","payment_gateway_names":["shopify_payments"],"phone":null,"po_number":null,"presentment_currency":"USD","processed_at":"{at}","reference":"{reference}","referring_site":"","source_identifier":"{reference}","source_name":"web","source_url":null,"tags":"","tax_exempt":false,{taxes},"taxes_included":false,"test":false,"token":"{order_token}","total_outstanding":"0.00","total_tip_received":"0.00","total_weight":900,"updated_at":"{updated}","user_id":null,"billing_address":{address},"customer":{{"id":{customer},"email":"{email}","created_at":"{at}","updated_at":"{updated}","first_name":"{first}","last_name":"{last}","state":"disabled","note":null,"verified_email":true,"multipass_identifier":null,"tax_exempt":false,"phone":null,"currency":"USD","tax_exemptions":[],"admin_graphql_api_id":"gid://shopify/Customer/{customer}","default_address":{address}}},"discount_applications":[],"fulfillments":[],"line_items":[{items}],"payment_terms":null,"refunds":[],"shipping_address":{address},"shipping_lines":[{{"id":{shipping},"carrier_identifier":null,"code":"Standard",{discounted},"is_removed":false,"phone":null,{price},"requested_fulfillment_service_id":null,"source":"shopify","title":"Standard","tax_lines":[],"discount_allocations":[]}}],"returns":[]}}"##
    )
}
