//! The read-only preview of an event's payload.

use askama::Template;
use askama::filters::HtmlSafe;
use rehook_engine::Error;
use rehook_model::Problem;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{View, words};
use crate::problem::Refusal;

const MOST_BYTES: usize = 1_000_000;
const MOST_ITEMS: usize = 100;
const MOST_BINARY_BYTES: usize = 256;
const LINES_IN_A_BLOCK: usize = 200;

#[derive(Template)]
#[template(path = "runs/payload.html")]
pub(crate) struct Payload {
    /// `None` once the payload is erased or has expired.
    text: Option<String>,
    /// What is not shown, and why.
    note: Option<String>,
}

impl HtmlSafe for Payload {}

impl Payload {
    pub async fn load(view: &View, event_id: impl ToString) -> Result<Self, Refusal> {
        let id = event_id.to_string();
        match view.engine.events(&view.caller).body(&id).await {
            Ok((_, body)) => tokio::task::spawn_blocking(move || Self::of(&body))
                .await
                .map_err(|error| Problem::new(500, "internal_error", error.to_string()).into()),
            Err(Error::Problem(gone)) if gone.status == 409 => Ok(Self {
                text: None,
                note: Some(words::sentence(&gone.detail)),
            }),
            Err(error) => Err(error.into()),
        }
    }

    fn of(body: &[u8]) -> Self {
        let size = words::size(body.len() as u64);
        let Some(whole) = str::from_utf8(body).ok().filter(|it| !it.contains('\0')) else {
            let start = &body[..body.len().min(MOST_BINARY_BYTES)];
            let shown = words::count(start.len() as u64, "byte");
            let note = format!("This payload of {size} is not text. Its first {shown}, in hex:");
            return Self {
                text: Some(hex_lines(start)),
                note: Some(note),
            };
        };
        let bulk = serde_json::Deserializer::from_str(whole).deserialize_seq(FirstItems);
        let bulk = bulk.ok().filter(|(_, count)| *count > MOST_ITEMS as u64);
        let text = bulk.as_ref().map_or(whole, |(first, _)| first);
        let start = &text[..text.floor_char_boundary(MOST_BYTES)];
        let cut = match &bulk {
            _ if start.len() < text.len() => Some(format!("1 MB of {size}")),
            Some((_, count)) => Some(format!("{MOST_ITEMS} of {} items", words::number(count))),
            None => None,
        };
        let is_json = match serde_json::from_str::<IgnoredAny>(start) {
            Ok(_) => true,
            Err(error) => error.is_eof() && start.len() < text.len(),
        };
        Self {
            text: Some(match is_json {
                true => words::pretty_start(start),
                false => start.to_owned(),
            }),
            note: cut.map(|it| format!("This preview is cut at {it}. A replay uses it all.")),
        }
    }
}

/// Splits text into blocks of lines, so that the browser lays out only those in sight.
fn blocks(text: &str) -> impl Iterator<Item = &str> {
    let mut lines = 0;
    text.split_inclusive(move |letter| {
        lines += usize::from(letter == '\n');
        letter == '\n' && lines % LINES_IN_A_BLOCK == 0
    })
}

fn hex_lines(bytes: &[u8]) -> String {
    let line = |bytes: &[u8]| {
        let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        pairs.join(" ")
    };
    bytes.chunks(16).map(line).collect::<Vec<_>>().join("\n")
}

/// Gives the start of an array, and its length, without holding the rest.
struct FirstItems;

impl<'de> Visitor<'de> for FirstItems {
    type Value = (String, u64);

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut first = Vec::new();
        while first.len() < MOST_ITEMS
            && let Some(item) = items.next_element::<&RawValue>()?
        {
            first.push(item.get());
        }
        let mut count = first.len() as u64;
        while items.next_element::<IgnoredAny>()?.is_some() {
            count += 1;
        }
        Ok((format!("[{}]", first.join(",")), count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn array(items: usize) -> Payload {
        Payload::of(format!("{:?}", (1..=items).collect::<Vec<_>>()).as_bytes())
    }

    #[test]
    fn a_bulk_event_is_cut_after_its_hundredth_item() {
        assert_eq!(array(100).note, None);
        let cut = array(101);
        assert!(cut.note.unwrap().contains("100 of 101 items"));
        assert!(cut.text.unwrap().ends_with("100\n]"));
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(Payload::of(&[b'a'; MOST_BYTES]).note, None);
        let cut = Payload::of("€".repeat(MOST_BYTES).as_bytes());
        assert!(cut.note.unwrap().contains("1 MB of 3.0 MB"));
        assert_eq!(cut.text.unwrap().len(), MOST_BYTES - 1);
    }

    #[test]
    fn json_is_laid_out_though_cut_and_broken_json_is_not() {
        let long = format!(r#"{{"a":"{}"}}"#, "b".repeat(MOST_BYTES));
        let cut = Payload::of(long.as_bytes()).text.unwrap();
        assert!(cut.starts_with("{\n  \"a\": \"b"));
        assert_eq!(Payload::of(b"[1,  2").text.unwrap(), "[1,  2");
    }

    #[test]
    fn what_is_not_text_is_shown_in_hex() {
        assert_eq!(Payload::of(b"\xff\0a").text.unwrap(), "ff 00 61");
    }
}
