//! One listing, as compressed text: a fleet's worth of parsed JSON would take gigabytes.

use std::{collections::HashMap, hash::BuildHasher};

use capz_async::{Resource, ResourceId};
use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use serde::Deserialize;

/// All that is read of a body until somebody asks for it.
#[derive(Deserialize)]
pub(super) struct Named {
    id: Option<String>,
}

#[derive(Default)]
pub(super) struct Index {
    /// The first body. Those of one type differ from it in little but their names.
    dictionary: Vec<u8>,
    /// By the hash of the lower-cased ID, which would otherwise be as long as the body.
    bodies: HashMap<u64, Box<[u8]>>,
}

impl Index {
    pub(super) fn insert(&mut self, named: &Named, json: &[u8]) {
        let Some(id) = &named.id else { return };
        if self.dictionary.is_empty() {
            self.dictionary = json.to_vec();
        }
        let body = compress_prepend_size_with_dict(json, &self.dictionary);
        // Copied, since shrinking the buffer in place would leave a hole beside every entry.
        self.bodies.insert(self.hash(&id.to_lowercase()), body.as_slice().into());
    }

    pub(super) fn len(&self) -> usize {
        self.bodies.len()
    }

    pub(super) fn get(&self, id: &ResourceId) -> Option<Resource> {
        let key = id.as_str().to_lowercase();
        let json = decompress_size_prepended_with_dict(self.bodies.get(&self.hash(&key))?, &self.dictionary).ok()?;
        let resource = Resource::new(serde_json::from_str(str::from_utf8(&json).ok()?).ok()?);
        // Two IDs may have one hash.
        (resource.text("id")?.to_lowercase() == key).then_some(resource)
    }

    fn hash(&self, key: &str) -> u64 {
        self.bodies.hasher().hash_one(key)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_index_gives_each_body_back_whole_and_never_anothers() {
        let id = |n: usize| ResourceId::group("s", &format!("Group{n}")).unwrap();
        // The first is larger than the window that a dictionary can be referred to in.
        let body = |n| Resource::new(json!({"id": id(n), "tags": {"note": "x".repeat(100_000 / (1 + n * 100))}}));
        let mut index = Index::default();
        (0..50).for_each(|n| index.insert(&body(n).parse().unwrap(), body(n).json().to_string().as_bytes()));
        assert!((0..50).all(|n| index.get(&id(n).as_str().to_uppercase().parse().unwrap()) == Some(body(n))));

        let colliding = index.bodies[&index.hash(&id(1).as_str().to_lowercase())].clone();
        index.bodies.insert(index.hash(&id(50).as_str().to_lowercase()), colliding);
        assert_eq!((index.get(&id(50)), index.get(&id(51))), (None, None));
    }
}
