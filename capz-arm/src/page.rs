//! One page of a collection, read an item at a time and with each item's own text, so that a shared listing can keep
//! the text and never build the tree.
//!
//! serde_json's feature `raw_value` would give that text too. But it makes every `Value` in the program treat one key
//! specially, and keys come from tenants: see `KeyClass` in <https://docs.rs/serde_json/1/src/serde_json/value/de.rs.html>.

use capz_async::Result;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Deserializer;

use crate::answer::Answer;

/// Visits each item but `null`, and gives the link to the next page.
pub(crate) fn read<T: DeserializeOwned>(answer: &Answer, visit: &mut dyn FnMut(T, &[u8])) -> Result<Option<String>> {
    let text = answer.json_text()?;
    Cursor(text).page(visit).ok_or_else(|| match serde_json::from_slice::<IgnoredAny>(text) {
        Err(cause) if !text.is_empty() => answer.not_json(&cause),
        _ => answer.invalid("is not a list, with a URL or nothing as its nextLink"),
    })
}

/// What is left to read. Each method gives `None` at anything unexpected.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn page<T: DeserializeOwned>(mut self, visit: &mut dyn FnMut(T, &[u8])) -> Option<Option<String>> {
        let (mut has_items, mut next_link) = (false, None::<String>);
        if self.0.starts_with(b"[") {
            has_items = self.items(visit).is_some();
        } else {
            self.each_between("{", "}", |cursor| {
                let (key, _) = cursor.value::<String>()?;
                cursor.skip(":")?;
                match key.as_str() {
                    // AKS has its Kubernetes versions under `values`.
                    "value" | "values" if !has_items => {
                        has_items = true;
                        cursor.skip("null").or_else(|| cursor.items(visit))
                    }
                    "nextLink" => cursor.value().map(|(link, _)| next_link = link),
                    _ => cursor.value::<IgnoredAny>().map(drop),
                }
            })?;
        }
        (has_items && self.0.is_empty()).then(|| next_link.filter(|link| !link.is_empty()))
    }

    fn items<T: DeserializeOwned>(&mut self, visit: &mut dyn FnMut(T, &[u8])) -> Option<()> {
        self.each_between("[", "]", |cursor| {
            cursor.skip("null").or_else(|| cursor.value().map(|(item, text)| visit(item, text)))
        })
    }

    fn each_between(&mut self, open: &str, close: &str, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.skip(open)?;
        self.skip(close).or_else(|| {
            read(self)?;
            while self.skip(",").is_some() {
                read(self)?;
            }
            self.skip(close)
        })
    }

    fn skip(&mut self, token: &str) -> Option<()> {
        self.0 = self.0.trim_ascii_start().strip_prefix(token.as_bytes())?;
        Some(())
    }

    fn value<T: Deserialize<'a>>(&mut self) -> Option<(T, &'a [u8])> {
        let mut values = Deserializer::from_slice(self.0).into_iter();
        let value = values.next()?.ok()?;
        let (text, rest) = self.0.split_at_checked(values.byte_offset())?;
        self.0 = rest;
        Some((value, text))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn items_and_link(body: impl Into<Vec<u8>>) -> Result<(Vec<Value>, Option<String>)> {
        let mut items = Vec::new();
        let link = read(&Answer::new(200, &[], body.into()), &mut |item: Value, text| {
            assert_eq!(serde_json::from_slice::<Value>(text).unwrap(), item);
            items.push(item);
        })?;
        Ok((items, link))
    }

    fn page() -> Value {
        json!({"a": {"value": [9]}, "value": [{"id": "]},\"é"}, null, 1, [], "x"], "nextLink": "next", "z": 1})
    }

    #[test]
    fn a_page_reads_the_same_however_it_is_laid_out() {
        let pretty = format!("\u{feff} {:#}\n", page()).replace('\n', "\r\n\t");
        let items = vec![json!({"id": "]},\"é"}), json!(1), json!([]), json!("x")];
        for text in [page().to_string(), pretty] {
            assert_eq!(items_and_link(text).unwrap(), (items.clone(), Some("next".to_owned())));
        }
        for empty in ["[]", "[ null ]", r#"{"value":null}"#, r#"{"nextLink":"","values":[ ]}"#] {
            assert_eq!(items_and_link(empty).unwrap(), (Vec::new(), None), "{empty}");
        }
    }

    #[test]
    fn a_page_that_is_cut_short_or_no_list_is_an_error_and_never_a_shorter_list() {
        let whole = page().to_string().into_bytes();
        for length in 1..whole.len() {
            assert!(items_and_link(&whole[..length]).unwrap_err().message().contains("is not JSON"), "{length}");
        }
        for other in ["", "null", "{}", r#"{"value":{}}"#, r#"{"value":[],"nextLink":1}"#] {
            assert!(items_and_link(other).unwrap_err().message().contains("is not a list"), "{other}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_json_is_read_and_as_serde_json_reads_it(
            text in r#"(\[|\{"value":\[)(null|1|"a"|\{\}|[\[\],,, :]){0,6}\]?\}?"#,
        ) {
            let whole = serde_json::from_str::<Value>(&text).ok();
            let items = whole.as_ref().and_then(|page| page.get("value").unwrap_or(page).as_array());
            let expected = items.map(|items| Vec::from_iter(items.iter().filter(|it| !it.is_null()).cloned()));
            prop_assert_eq!(items_and_link(text).ok().map(|(items, _)| items), expected);
        }
    }
}
