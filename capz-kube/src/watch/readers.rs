//! Which objects have read what, kept so that a change finds its readers without a search.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use kube::api::{ApiResource, ObjectMeta};

use super::{digest, lock};

/// Names an object of a controller's own kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(Arc<(String, String)>);

impl Key {
    pub(crate) fn of(metadata: &ObjectMeta) -> Self {
        Self(Arc::new((metadata.namespace.clone().unwrap_or_default(), metadata.name.clone().unwrap_or_default())))
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.0.0
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.1
    }
}

/// What a pass can ask for: one object, those with a label, or all of a kind in a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Topic(u64);

#[derive(Hash)]
enum Choice<'a> {
    Named(&'a str),
    Labelled(&'a str, &'a str),
    All,
}

impl Topic {
    fn new(resource: &ApiResource, namespace: &str, choice: Choice<'_>) -> Self {
        Self(digest((&resource.group, &resource.kind, namespace, choice)))
    }

    pub(super) fn naming(resource: &ApiResource, object: &ObjectMeta) -> Self {
        let [namespace, name] = [&object.namespace, &object.name].map(|it| it.as_deref().unwrap_or_default());
        Self::named(resource, namespace, name)
    }

    pub(crate) fn named(resource: &ApiResource, namespace: &str, name: &str) -> Self {
        Self::new(resource, namespace, Choice::Named(name))
    }

    /// Every way to ask for `object`.
    pub(super) fn all_of(resource: &ApiResource, object: &ObjectMeta) -> Box<[Self]> {
        let labels = object.labels.iter().flatten().map(|(key, value)| Choice::Labelled(key, value));
        let lists = labels.chain([Choice::All]);
        let lists = lists.map(|choice| Self::new(resource, object.namespace.as_deref().unwrap_or_default(), choice));
        lists.chain([Self::naming(resource, object)]).collect()
    }
}

/// What the last pass over each object of one controller has read.
#[derive(Clone, Default)]
pub(crate) struct Readers(Arc<Mutex<Index>>);

#[derive(Default)]
struct Index {
    by_topic: BTreeSet<(Topic, Key)>,
    by_reader: HashMap<Key, Vec<Topic>>,
}

impl Readers {
    /// For a pass that begins, in place of what the last one read.
    pub(crate) fn begin(&self, reader: &Key) -> Reads {
        self.forget(reader);
        lock(&self.0).by_reader.insert(reader.clone(), Vec::new());
        Reads { readers: self.clone(), reader: reader.clone() }
    }

    pub(crate) fn forget(&self, reader: &Key) {
        let mut index = lock(&self.0);
        for topic in index.by_reader.remove(reader).unwrap_or_default() {
            index.by_topic.remove(&(topic, reader.clone()));
        }
    }

    pub(super) fn of(&self, topics: &[Topic]) -> Vec<Key> {
        let (index, first) = (lock(&self.0), Key::default());
        let readers_of =
            |&topic: &Topic| index.by_topic.range((topic, first.clone())..).take_while(move |(it, _)| *it == topic);
        topics.iter().flat_map(readers_of).map(|(_, reader)| reader.clone()).collect()
    }
}

/// Where one pass notes what it reads.
#[derive(Default)]
pub(crate) struct Reads {
    readers: Readers,
    reader: Key,
}

impl Reads {
    /// Call it before the read, so that no change falls between the two.
    pub(crate) fn note(&self, resource: &ApiResource, namespace: &str, name: &str) {
        self.insert(Topic::named(resource, namespace, name));
    }

    /// Only the first `key=value` term of `selector` narrows it.
    pub(crate) fn note_list(&self, resource: &ApiResource, namespace: &str, selector: &str) {
        let mut terms = selector.split(',').filter_map(|term| term.split_once('='));
        let choice = match terms.find(|(key, _)| !key.ends_with('!')) {
            Some((key, value)) => Choice::Labelled(key.trim(), value.trim_start_matches('=').trim()),
            None => Choice::All,
        };
        self.insert(Topic::new(resource, namespace, choice));
    }

    fn insert(&self, topic: Topic) {
        let Index { by_topic, by_reader } = &mut *lock(&self.readers.0);
        // An object that has gone during its pass leaves nothing behind.
        if let Some(topics) = by_reader.get_mut(&self.reader)
            && by_topic.insert((topic, self.reader.clone()))
        {
            topics.push(topic);
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    fn object(namespace: &str, name: &str, pool: &str) -> ObjectMeta {
        let labels = Some([("pool".into(), pool.into())].into());
        ObjectMeta { namespace: Some(namespace.into()), name: Some(name.into()), labels, ..ObjectMeta::default() }
    }

    #[test]
    fn a_change_finds_those_whose_last_pass_asked_for_its_name_its_label_or_its_kind() {
        let (resource, readers) = (ApiResource::erase::<Secret>(&()), Readers::default());
        let key = |name| Key::of(&object("a", name, ""));
        readers.begin(&key("by-label")).note_list(&resource, "a", "zone!=2,pool=one,role in (x,y)");
        readers.begin(&key("by-kind")).note_list(&resource, "a", "pool");
        readers.begin(&key("by-name")).note(&resource, "a", "old");
        readers.begin(&key("by-name")).note(&resource, "a", "new");
        for (changed, expected) in [
            (object("a", "old", "one"), &["by-label", "by-kind"][..]),
            (object("a", "new", "two"), &["by-kind", "by-name"]),
            (object("b", "new", "one"), &[]),
        ] {
            let found = readers.of(&Topic::all_of(&resource, &changed));
            assert_eq!(found.iter().map(Key::name).collect::<Vec<_>>(), expected);
        }
    }
}
