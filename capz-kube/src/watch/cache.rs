//! Copies of one kind's objects, each kept for as long as its watch shows no other version.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use kube::api::{DynamicObject, ObjectMeta};
use lz4_flex::{compress_prepend_size, decompress_size_prepended};

use super::{digest, lock, readers::Topic};
use crate::object::Whole;

#[derive(Clone, Default)]
pub(crate) struct Cache(Arc<Mutex<Held>>);

#[derive(Default)]
struct Held {
    is_watching: bool,
    objects: HashMap<Topic, Entry>,
}

struct Entry {
    /// Of the last `resourceVersion` that the watch has shown.
    version: u64,
    /// That version, compressed. A watch of metadata does not supply it.
    json: Option<Arc<[u8]>>,
}

impl Cache {
    /// Nothing is given out until the watch's next event, which is the only sign that it works again.
    pub(super) fn suspend(&self) {
        lock(&self.0).is_watching = false;
    }

    pub(super) fn resume(&self) {
        lock(&self.0).is_watching = true;
    }

    /// Takes in a version that the watch has shown.
    pub(super) fn note(&self, name: Topic, object: &ObjectMeta) {
        lock(&self.0).objects.insert(name, Entry { version: version_of(object), json: None });
    }

    pub(super) fn remove(&self, name: Topic) {
        lock(&self.0).objects.remove(&name);
    }

    pub(crate) fn get(&self, name: Topic) -> Option<DynamicObject> {
        let held = lock(&self.0);
        let json = held.objects.get(&name).filter(|_| held.is_watching)?.json.clone()?;
        drop(held);
        let json = String::from_utf8(decompress_size_prepended(&json).ok()?).ok()?;
        serde_json::from_str::<Whole>(&json).ok().map(|object| object.0)
    }

    /// Keeps `object`, unless the watch has yet to show that version or has gone past it.
    pub(crate) fn put(&self, name: Topic, object: &DynamicObject) {
        let json = serde_json::to_vec(object).ok().map(|json| compress_prepend_size(&json).into());
        if let Some(entry) =
            lock(&self.0).objects.get_mut(&name).filter(|it| it.version == version_of(&object.metadata))
        {
            entry.json = json;
        }
    }

    /// Drops the copy if the API server has answered with another version, or with none.
    pub(crate) fn correct(&self, name: Topic, found: Option<&DynamicObject>) {
        let version = found.map(|found| version_of(&found.metadata));
        if let Some(entry) = lock(&self.0).objects.get_mut(&name).filter(|it| Some(it.version) != version) {
            entry.json = None;
        }
    }
}

fn version_of(object: &ObjectMeta) -> u64 {
    digest(&object.resource_version)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use kube::api::ApiResource;
    use serde_json::json;

    use super::*;

    fn name() -> Topic {
        Topic::named(&ApiResource::erase::<Secret>(&()), "", "s")
    }

    fn secret(version: u8) -> DynamicObject {
        let mut secret = DynamicObject::new("s", &ApiResource::erase::<Secret>(&())).data(json!({"type": "é"}));
        secret.metadata.resource_version = Some(version.to_string());
        secret
    }

    fn holding_version_one() -> Cache {
        let cache = Cache::default();
        cache.resume();
        cache.note(name(), &secret(1).metadata);
        cache.put(name(), &secret(1));
        assert_eq!(cache.get(name()), Some(secret(1)));
        cache
    }

    #[test]
    fn a_copy_lasts_until_the_watch_shows_another_version_and_a_late_answer_does_not_bring_it_back() {
        let cache = holding_version_one();
        cache.note(name(), &secret(2).metadata);
        assert_eq!(cache.get(name()), None);
        cache.put(name(), &secret(1));
        assert_eq!(cache.get(name()), None);
    }

    #[test]
    fn only_a_read_that_is_ahead_of_the_watch_drops_the_copy() {
        for (found, expected) in [(None, None), (Some(secret(2)), None), (Some(secret(1)), Some(secret(1)))] {
            let cache = holding_version_one();
            cache.correct(name(), found.as_ref());
            assert_eq!(cache.get(name()), expected);
        }
    }

    #[test]
    fn a_failing_watch_vouches_for_nothing() {
        let cache = holding_version_one();
        cache.suspend();
        assert_eq!(cache.get(name()), None);
    }
}
