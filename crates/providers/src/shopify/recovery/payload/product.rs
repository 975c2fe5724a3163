//! Products and inventory levels.

use serde_json::Value;

use super::{Body, digits, items};

fn variant(variant: Body<'_>) -> Body<'_> {
    let options = &variant.node["selectedOptions"];
    let option = |index: usize| options[index]["value"].clone();
    variant
        .identified()
        .times(&["createdAt", "updatedAt"])
        .copy(&[
            "title",
            "position",
            "sku",
            "barcode",
            "price",
            "compareAtPrice",
            "taxable",
            "inventoryQuantity",
        ])
        .enums(&["inventoryPolicy"])
        .ids(&["inventoryItem.id", "image.id"])
        .set("option1", option(0))
        .set("option2", option(1))
        .set("option3", option(2))
}

fn picture(image: Body<'_>) -> Body<'_> {
    image.copy(&["src=url", "alt=altText", "width", "height"])
}

fn image<'a>(image: Body<'a>, product: &Value) -> Body<'a> {
    let id = &image.node["id"];
    let variants = items(&product["variants"]).filter(|it| it["image"]["id"] == *id);
    let variant_ids: Value = variants.map(|it| digits(&it["id"])).collect();
    picture(image).identified().set("variant_ids", variant_ids)
}

fn media(media: Body<'_>) -> Body<'_> {
    media
        .identified()
        .copy(&["alt", "status", "mediaContentType"])
        .objects(&["preview_image=preview.image"], picture)
}

pub(super) fn product<'a>(product: Body<'a>) -> Body<'a> {
    let node = product.node;
    let id = digits(&node["id"]);
    let in_order = |field: &str, build: &dyn Fn(Body<'a>) -> Body<'a>| {
        let placed = |(it, position): (_, u64)| {
            build(product.nested(it))
                .set("position", position)
                .set("product_id", id)
        };
        items(&node[field]).zip(1..).map(placed).collect::<Value>()
    };
    let images = in_order("images", &|it| image(it, node));
    let media = in_order("media", &media);
    product
        .identified()
        .times(&["createdAt", "updatedAt", "publishedAt"])
        .copy(&[
            "title",
            "handle",
            "body_html=descriptionHtml",
            "vendor",
            "productType",
            "templateSuffix",
        ])
        .copy(&["hasVariantsThatRequiresComponents"])
        .enums(&["status"])
        .tags()
        .objects(&["category"], |it| {
            it.copy(&["admin_graphql_api_id=id", "name", "fullName"])
        })
        .lists(&["options"], |it| {
            it.ids(&["id"])
                .copy(&["name", "position", "values"])
                .set("product_id", id)
        })
        .lists(&["variants"], |it| variant(it).set("product_id", id))
        .lists(&["variant_gids=variants"], |it| {
            it.copy(&["admin_graphql_api_id=id", "updatedAt"])
        })
        .set("image", images[0].clone())
        .set("images", images)
        .set("media", media)
}

pub(super) fn inventory_level(level: Body<'_>) -> Body<'_> {
    level
        .ids(&["inventory_item_id=item.id", "location.id"])
        .times(&["updatedAt"])
        .copy(&["admin_graphql_api_id=id"])
        .convert(&["available=quantities"], |it| it[0]["quantity"].clone())
}
