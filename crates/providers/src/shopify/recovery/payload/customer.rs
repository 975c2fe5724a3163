//! Customers and addresses.

use super::{Body, digits};

fn postal(address: Body<'_>) -> Body<'_> {
    address
        .copy(&[
            "firstName",
            "lastName",
            "name",
            "company",
            "phone",
            "address1",
            "address2",
            "city",
            "zip",
        ])
        .copy(&[
            "province",
            "provinceCode",
            "country",
            "country_code=countryCodeV2",
        ])
}

/// Builds an address as it appears in an order.
pub(super) fn address(address: Body<'_>) -> Body<'_> {
    postal(address).copy(&["latitude", "longitude"])
}

/// Builds an address as it appears in a customer.
fn saved_address<'a>(address: Body<'a>, customer: &serde_json::Value) -> Body<'a> {
    let is_default = digits(&address.node["id"]) == digits(&customer["defaultAddress"]["id"]);
    postal(address)
        .ids(&["id"])
        .copy(&["country_name=country"])
        .set("customer_id", digits(&customer["id"]))
        .set("default", is_default)
}

pub(super) fn customer(customer: Body<'_>) -> Body<'_> {
    let node = customer.node;
    customer
        .identified()
        .times(&["createdAt", "updatedAt"])
        .copy(&[
            "firstName",
            "lastName",
            "note",
            "verifiedEmail",
            "multipassIdentifier",
        ])
        .copy(&[
            "taxExempt",
            "taxExemptions",
            "currency=amountSpent.currencyCode",
        ])
        .copy(&[
            "email=defaultEmailAddress.emailAddress",
            "phone=defaultPhoneNumber.phoneNumber",
        ])
        .enums(&["state"])
        .objects(&["defaultAddress"], |it| saved_address(it, node))
}

pub(super) fn with_addresses(body: Body<'_>) -> Body<'_> {
    let node = body.node;
    customer(body).lists(&["addresses=addressesV2"], |it| saved_address(it, node))
}
