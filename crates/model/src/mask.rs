//! Keeps a hook's secrets out of all that is shown or recorded.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use url::{Position, Url};

use crate::script::{Answer, Scope};

const OPENING: &str = "[secret:";
/// Stands for an [`OPENING`] that was in the text already, so that outside text cannot ask for a secret.
const LITERAL_OPENING: &str = "[secret::";

#[derive(Debug)]
struct Replacer {
    finder: AhoCorasick,
    with: Vec<String>,
}

impl Replacer {
    fn new(pairs: Vec<(String, String)>) -> Result<Self, aho_corasick::BuildError> {
        let (find, with): (Vec<_>, _) = pairs.into_iter().unzip();
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(find)?;
        Ok(Self { finder, with })
    }

    fn finds(&self, bytes: &[u8]) -> bool {
        !self.with.is_empty() && self.finder.is_match(bytes)
    }

    fn text(&self, text: &mut String) {
        if self.finds(text.as_bytes()) {
            *text = self.finder.replace_all(text, &self.with);
        }
    }

    fn answer(&self, answer: &mut Answer) {
        match answer {
            Answer::Value(json) => json.iter_mut().for_each(|json| self.text(json)),
            Answer::Error {
                message, details, ..
            } => {
                self.text(message);
                details.iter_mut().for_each(|json| self.text(json));
            }
            Answer::Reply(reply) => {
                for (_, value) in &mut reply.headers {
                    self.text(value);
                }
                if self.finds(&reply.body) {
                    reply.body =
                        Bytes::from(self.finder.replace_all_bytes(&reply.body, &self.with));
                }
            }
        }
    }
}

/// Replaces each secret, as it is or encoded for JSON, a URL or base64, with `[secret:NAME]`.
#[derive(Debug)]
pub struct Masker {
    mask: Replacer,
    seal: Replacer,
    unseal: Replacer,
}

impl Masker {
    pub fn new<'a>(
        secrets: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, aho_corasick::BuildError> {
        let mut mask = Vec::new();
        let mut seal = vec![(OPENING.to_owned(), LITERAL_OPENING.to_owned())];
        for (name, value) in secrets.into_iter().filter(|(_, value)| !value.is_empty()) {
            for (encoding, spelled) in spellings(value).into_iter().chain(url_spellings(value)) {
                mask.push((spelled.clone(), format!("{OPENING}{name}]")));
                seal.push((spelled, format!("{OPENING}{name}{encoding}]")));
            }
        }
        let unseal = seal
            .iter()
            .map(|(plain, sealed)| (sealed.clone(), plain.clone()))
            .collect();
        Ok(Self {
            mask: Replacer::new(mask)?,
            seal: Replacer::new(seal)?,
            unseal: Replacer::new(unseal)?,
        })
    }

    pub fn mask(&self, mut text: String) -> String {
        self.mask.text(&mut text);
        text
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.mask.finds(bytes) {
            Cow::Owned(self.mask.finder.replace_all_bytes(bytes, &self.mask.with))
        } else {
            Cow::Borrowed(bytes)
        }
    }

    /// Masks an answer reversibly. [`unseal`](Self::unseal) puts back the values that the secrets have by then.
    pub fn seal(&self, answer: &mut Answer) {
        self.seal.answer(answer);
    }

    pub fn seal_text(&self, mut text: String) -> String {
        self.seal.text(&mut text);
        text
    }

    pub fn unseal(&self, answer: &mut Answer) {
        self.unseal.answer(answer);
    }

    /// Seals a scope, because the names of its steps are stored and shown too.
    pub fn seal_scope(&self, scope: &mut Scope) {
        if !scope.is_root() {
            self.seal.text(&mut scope.0);
        }
    }

    pub fn unseal_scope(&self, scope: &mut Scope) {
        self.unseal.text(&mut scope.0);
    }

    pub fn finds_secret(&self, text: &str) -> bool {
        self.mask.finds(text.as_bytes())
    }
}

/// Returns each encoding of a secret with its label. If two are equal, the matcher reports the first.
fn spellings(value: &str) -> [(&'static str, String); 6] {
    let json = serde_json::Value::from(value).to_string();
    let form: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let kept_in_components = [
        ("+", "%20"),
        ("%21", "!"),
        ("%27", "'"),
        ("%28", "("),
        ("%29", ")"),
        ("%7E", "~"),
    ];
    let component = kept_in_components
        .iter()
        .fold(form.clone(), |text, (from, to)| text.replace(from, to));
    [
        ("", value.to_owned()),
        (":json", json[1..json.len() - 1].to_owned()),
        (":form", form),
        (":url", component),
        (":base64", BASE64_STANDARD.encode(value)),
        (":step", Scope::default().step(value, 0).0),
    ]
}

/// Returns the form that a secret takes in messages, which show URLs parsed and without credentials or query.
/// That percent-encodes a secret in the path, and leaves only part of a secret that is a whole URL.
fn url_spellings(value: &str) -> Option<(&'static str, String)> {
    match Url::parse(value) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            let host_and_path = &url[Position::BeforeHost..Position::AfterPath];
            (url.path() != "/").then(|| (":place", format!("{}://{host_and_path}", url.scheme())))
        }
        _ => {
            let url = Url::parse(&format!("http://host/{value}")).ok()?;
            let path = &url.path()[1..];
            (path.len() > value.len()).then(|| (":path", path.to_owned()))
        }
    }
}

/// Whether the header's name alone marks its value as a credential.
pub fn is_credential_header(name: &str) -> bool {
    let words = [
        "authorization",
        "cookie",
        "token",
        "secret",
        "password",
        "api-key",
        "apikey",
    ];
    words.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SECRET: &str = "s3 \"k/ey\"!";

    #[test]
    fn a_secret_is_masked_in_each_spelling() {
        let masker = Masker::new([("KEY", SECRET)]).unwrap();
        let text =
            r#"s3 "k/ey"! s3 \"k/ey\"! s3+%22k%2Fey%22%21 s3%20%22k%2Fey%22! czMgImsvZXkiIQ=="#;
        assert_eq!(masker.mask(text.to_owned()), ["[secret:KEY]"; 5].join(" "));
    }

    #[test]
    fn a_secret_url_is_masked_without_its_query_too() {
        let masker = Masker::new([("CHAT", "https://chat.example/T0/k3y?thread=1")]).unwrap();
        let message = "POST https://chat.example/T0/k3y answered 500".to_owned();
        assert_eq!(masker.mask(message), "POST [secret:CHAT] answered 500");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn sealing_hides_the_secret_and_gives_back_exactly_the_text(
            parts in prop::collection::vec(prop::sample::select(vec![SECRET, "[secret:KEY]", "[secret:", ":", "KEY]", "é", "s3+%22k%2Fey%22%21"]), 0..8)
        ) {
            let masker = Masker::new([("KEY", SECRET)]).unwrap();
            let sealed = masker.seal_text(parts.concat());
            prop_assert!(!sealed.contains(SECRET));
            let mut answer = Answer::Value(Some(sealed));
            masker.unseal(&mut answer);
            prop_assert_eq!(answer, Answer::Value(Some(parts.concat())));
        }
    }
}
