//! The queries that fetch records in full. Each type's fields are the fragment of its name in `records.graphql`.

const FRAGMENTS: &str = include_str!("records.graphql");
const PAGE_INFO: &str = "pageInfo { hasNextPage endCursor }";

pub(super) struct Connection {
    pub field: &'static str,
    node_type: &'static str,
    /// How many nodes are fetched with their owner. Each is paid for up front, whether it exists or not.
    first: usize,
}

pub(super) fn connections(type_name: &str) -> impl Iterator<Item = Connection> {
    let all: &[_] = match type_name {
        "Order" => &[
            ("lineItems", "LineItem", 4),
            ("shippingLines", "ShippingLine", 1),
            ("discountApplications", "DiscountApplication", 3),
        ],
        "Refund" => &[
            ("refundLineItems", "RefundLineItem", 3),
            ("refundShippingLines", "RefundShippingLine", 1),
            ("orderAdjustments", "OrderAdjustment", 2),
            ("transactions", "OrderTransaction", 2),
        ],
        "Fulfillment" => &[("fulfillmentLineItems", "FulfillmentLineItem", 4)],
        "Product" => &[
            ("variants", "ProductVariant", 15),
            ("images", "Image", 10),
            ("media", "Media", 10),
        ],
        "Customer" => &[("addressesV2", "MailingAddress", 10)],
        _ => &[],
    };
    all.iter().map(|&(field, node_type, first)| Connection {
        field,
        node_type,
        first,
    })
}

/// Appends only the fragments that `document` uses, because GraphQL refuses a document with an unused one.
fn with_fragments(mut document: String) -> String {
    let mut unused: Vec<&str> = FRAGMENTS.split("fragment ").skip(1).collect();
    let is_spread_in = |document: &str, fragment: &str| {
        let name = fragment.split(' ').next().unwrap_or_default();
        document.contains(&format!("...{name} "))
    };
    while let Some(index) = unused.iter().position(|it| is_spread_in(&document, it)) {
        document = document + "\nfragment " + unused.swap_remove(index).trim_end();
    }
    document
}

impl Connection {
    fn selection(&self, arguments: &str) -> String {
        let Self {
            field, node_type, ..
        } = self;
        format!("{field}({arguments}) {{ nodes {{ ...{node_type} }} {PAGE_INFO} }}")
    }

    /// Builds the query for the connection's later pages. It takes `$id`, `$first` and `$after`.
    pub fn next_pages(&self, owner_type: &str) -> String {
        let selection = self.selection("first: $first, after: $after");
        with_fragments(format!(
            "query($id: ID!, $first: Int!, $after: String) {{ node(id: $id) {{ ... on {owner_type} {{ {selection} }} }} }}"
        ))
    }
}

/// Builds the query for records of one type. It takes `$ids`.
pub(super) fn by_ids(type_name: &str) -> String {
    let pages = connections(type_name).map(|it| it.selection(&format!("first: {}", it.first)));
    let pages = pages.collect::<Vec<_>>().join(" ");
    with_fragments(format!(
        "query($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on {type_name} {{ ...{type_name} {pages} }} }} }}"
    ))
}
