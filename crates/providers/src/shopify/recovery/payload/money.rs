//! Amounts as webhooks write them. None passes through a float.

use heck::ToSnakeCase;
use serde_json::{Value, json};

use super::Body;

/// Amounts are added up in millionths.
const SCALE: usize = 6;

fn decimals(currency: &str) -> usize {
    match currency {
        "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX"
        | "VND" | "VUV" | "XAF" | "XOF" | "XPF" => 0,
        "BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND" => 3,
        _ => 2,
    }
}

fn parts(amount: &str) -> (&str, &str) {
    amount.split_once('.').unwrap_or((amount, ""))
}

/// A `MoneyV2`'s amount, with as many decimals as its currency has.
pub(super) fn amount(money: &Value) -> Value {
    let width = decimals(money["currencyCode"].as_str().unwrap_or_default());
    let Some((whole, fraction)) = money["amount"].as_str().map(parts) else {
        return Value::Null;
    };
    let text = format!("{whole}.{:0<width$}", fraction.trim_end_matches('0'));
    text.trim_end_matches('.').into()
}

/// A `MoneyBag` as a `…_set`.
pub(super) fn set(bag: &Value) -> Value {
    let one =
        |money: &Value| json!({ "amount": amount(money), "currency_code": money["currencyCode"] });
    if bag.is_null() {
        return Value::Null;
    }
    json!({ "shop_money": one(&bag["shopMoney"]), "presentment_money": one(&bag["presentmentMoney"]) })
}

/// Adds up `MoneyBag`s, each multiplied by its count, in the currencies of `like`. No amount may be negative.
pub(super) fn sum(bags: &[(&Value, u64)], like: &Value) -> Value {
    let side = |side: &str| {
        let millionths = |(bag, times): &(&Value, u64)| {
            let (whole, fraction) = parts(bag[side]["amount"].as_str()?);
            let each: u128 = format!("{whole}{fraction:0<SCALE$.SCALE$}").parse().ok()?;
            each.checked_mul((*times).into())
        };
        let total = bags
            .iter()
            .filter_map(millionths)
            .fold(0, u128::saturating_add);
        let unit = 10_u128.pow(SCALE as u32);
        let amount = format!("{}.{:0SCALE$}", total / unit, total % unit);
        json!({ "amount": amount, "currencyCode": like[side]["currencyCode"] })
    };
    json!({ "shopMoney": side("shopMoney"), "presentmentMoney": side("presentmentMoney") })
}

impl Body<'_> {
    pub(super) fn sets(self, fields: &[&str]) -> Self {
        self.convert(fields, set)
    }

    /// Sets both `key`, in the shop's currency, and `key_set`.
    pub(super) fn price(self, key: &str, bag: &Value) -> Self {
        self.set(key, amount(&bag["shopMoney"]))
            .set(&format!("{key}_set"), set(bag))
    }

    /// Calls [`price`](Self::price) for fields such as `totalPriceSet` or `price=originalPriceSet`.
    pub(super) fn prices(self, fields: &[&str]) -> Self {
        fields.iter().fold(self, |body, field| {
            let (key, field) = field
                .split_once('=')
                .unwrap_or((field.trim_end_matches("Set"), field));
            let node = body.node;
            body.price(&key.to_snake_case(), &node[field])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_has_its_currencys_decimals_and_loses_no_digit() {
        for (given, currency, written) in [
            ("55.0", "USD", "55.00"),
            ("1000.0", "JPY", "1000"),
            ("1.5", "KWD", "1.500"),
            ("-0.125", "USD", "-0.125"),
            ("90071992547409931", "EUR", "90071992547409931.00"),
        ] {
            assert_eq!(
                amount(&json!({ "amount": given, "currencyCode": currency })),
                written
            );
        }
    }

    #[test]
    fn a_sum_is_exact() {
        let bag = |amount| json!({ "shopMoney": { "amount": amount, "currencyCode": "USD" } });
        let total = sum(&[(&bag("0.1"), 3), (&bag("89.99"), 2)], &bag("0"));
        assert_eq!(amount(&total["shopMoney"]), "180.28");
    }
}
