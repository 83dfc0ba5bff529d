//! One request to the API server for each kind that is watched, however many controllers watch it.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, future::join_all};
use kube::{Client, api::DynamicObject, runtime::watcher::Event};
use tokio::sync::watch::{Receiver, Sender};

use super::{Cache, Key, Readers, Topic, Watch, metadata_events, whole_events};

/// Why an object is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum News {
    Changed,
    /// What it has read is in a watch's first list, and may have changed before that.
    Listed,
}

type Wake = Box<dyn Fn(&Key, News) + Send + Sync>;

struct Subscriber {
    watch: Watch,
    readers: Readers,
    wake: Wake,
}

/// The watches of all of a manager's controllers.
#[derive(Default)]
pub(crate) struct SharedWatches {
    sources: Vec<Source>,
    /// How many have yet to finish or fail their first list.
    unlisted: Sender<usize>,
}

impl SharedWatches {
    /// Gives the kind's cache, if `watch` asks for one.
    pub(crate) fn add(
        &mut self,
        watch: Watch,
        readers: Readers,
        wake: impl Fn(&Key, News) + Send + Sync + 'static,
    ) -> Option<Cache> {
        let is_shared = |source: &Source| {
            let first = source.subscribers.first().map(|it| &it.watch);
            first.is_some_and(|it| it.resource == watch.resource && it.needs_body() == watch.needs_body())
        };
        let source = match self.sources.iter().position(is_shared) {
            Some(index) => &mut self.sources[index],
            None => self.sources.push_mut(Source::default()),
        };
        let cache = watch.is_cached.then(|| source.cache.get_or_insert_default().clone());
        source.subscribers.push(Subscriber { watch, readers, wake: Box::new(wake) });
        self.unlisted.send_replace(self.sources.len());
        cache
    }

    /// It comes to zero once each watch has had its first list, or has failed to.
    pub(crate) fn unlisted(&self) -> Receiver<usize> {
        self.unlisted.subscribe()
    }

    /// It never ends.
    pub(crate) async fn run(self, client: &Client, namespace: Option<&str>) {
        join_all(self.sources.into_iter().map(|source| source.run(client, namespace, &self.unlisted))).await;
        std::future::pending().await
    }
}

#[derive(Default)]
struct Source {
    subscribers: Vec<Subscriber>,
    known: HashMap<Topic, Known>,
    /// What the list under way has yet to show.
    unseen: HashSet<Topic>,
    has_listed: bool,
    cache: Option<Cache>,
}

struct Known {
    topics: Box<[Topic]>,
    /// One for each subscriber.
    digests: Box<[u64]>,
}

impl Source {
    async fn run(mut self, client: &Client, namespace: Option<&str>, unlisted: &Sender<usize>) {
        let Some(Subscriber { watch, .. }) = self.subscribers.first() else { return };
        let mut events = match watch.needs_body() {
            true => whole_events(client, &watch.resource, namespace, None),
            false => metadata_events(client, &watch.resource, namespace),
        };
        let mut is_awaited = true;
        while let Some(event) = events.next().await {
            if matches!(event, None | Some(Event::InitDone)) && std::mem::take(&mut is_awaited) {
                unlisted.send_modify(|count| *count -= 1);
            }
            match (&self.cache, &event) {
                (Some(cache), None | Some(Event::Init)) => cache.suspend(),
                (Some(cache), Some(Event::InitDone | Event::Apply(_) | Event::Delete(_))) => cache.resume(),
                _ => {}
            }
            event.into_iter().for_each(|event| self.take(event));
        }
    }

    fn take(&mut self, event: Event<DynamicObject>) {
        let Some(Subscriber { watch: watch @ Watch { resource, .. }, .. }) = self.subscribers.first() else { return };
        match event {
            Event::Apply(object) | Event::InitApply(object) => {
                let (name, topics) =
                    (Topic::naming(resource, &object.metadata), Topic::all_of(resource, &object.metadata));
                let digests = Watch::digests(self.subscribers.iter().map(|it| &it.watch), &object);
                if let Some(cache) = &self.cache {
                    cache.note(name, &object.metadata);
                    if watch.needs_body() {
                        cache.put(name, &object);
                    }
                }
                let (before, now) = (self.known.remove(&name), Known { topics, digests });
                self.wake(before.as_ref(), Some(&now));
                self.unseen.remove(&name);
                self.known.insert(name, now);
            }
            Event::Delete(object) => {
                let last = Known { topics: Topic::all_of(resource, &object.metadata), digests: Box::default() };
                let before = self.remove(Topic::naming(resource, &object.metadata));
                self.wake(before.as_ref(), Some(&last));
            }
            Event::Init => self.unseen = self.known.keys().copied().collect(),
            // What a new list lacks was deleted while the watch was down.
            Event::InitDone => {
                for name in std::mem::take(&mut self.unseen) {
                    let before = self.remove(name);
                    self.wake(before.as_ref(), None);
                }
                self.has_listed = true;
            }
        }
    }

    fn remove(&mut self, name: Topic) -> Option<Known> {
        self.cache.iter().for_each(|cache| cache.remove(name));
        self.known.remove(&name)
    }

    fn wake(&self, before: Option<&Known>, now: Option<&Known>) {
        let news = if self.has_listed { News::Changed } else { News::Listed };
        for (index, subscriber) in self.subscribers.iter().enumerate() {
            let [was, is] = [before, now].map(|it| it.and_then(|it| it.digests.get(index)));
            if is.is_none() || was != is {
                let readers = before.into_iter().chain(now).flat_map(|it| subscriber.readers.of(&it.topics));
                HashSet::<Key>::from_iter(readers).iter().for_each(|reader| (subscriber.wake)(reader, news));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use k8s_openapi::api::core::v1::Secret;
    use kube::api::ApiResource;
    use serde_json::json;

    use super::*;

    #[test]
    fn one_watch_tells_each_controller_only_of_what_changed_in_its_fields_or_went_while_the_watch_was_down() {
        let resource = ApiResource::erase::<Secret>(&());
        let object = |name, a: u8| DynamicObject::new(name, &resource).data(json!({"a": a, "b": 1}));
        let (mut watches, (sender, woken)) = (SharedWatches::default(), mpsc::channel());
        for pointer in ["/a", "/b"] {
            let (readers, sender) = (Readers::default(), sender.clone());
            for name in ["same", "edited", "gone"] {
                readers.begin(&Key::of(&object(name, 0).metadata)).note(&resource, "", name);
            }
            let wake = move |key: &Key, news| sender.send(format!("{news:?} {}{pointer}", key.name())).unwrap();
            watches.add(Watch::fields(resource.clone(), &[pointer]), readers, wake);
        }
        let [source] = &mut watches.sources[..] else { panic!("the watch is not shared") };
        let mut list = |objects: Vec<DynamicObject>| {
            let events = objects.into_iter().map(Event::InitApply);
            [Event::Init].into_iter().chain(events).chain([Event::InitDone]).for_each(|event| source.take(event));
            Vec::from_iter(woken.try_iter())
        };

        let first = list(vec![object("same", 1), object("edited", 1), object("gone", 1)]);
        assert!(first.len() == 6 && first.iter().all(|it| it.starts_with("Listed")), "{first:?}");
        let second = list(vec![object("same", 1), object("edited", 2)]);
        assert_eq!(second, ["Changed edited/a", "Changed gone/a", "Changed gone/b"]);
    }
}
