//! Which object gets the next pass. kube-rs's scheduler has no priorities, and one limit for all of a kind.
//!
//! A pass begins in one of its kind's slots. If it joins a [`Lane`] it moves to a slot of that, so that whatever it then
//! waits for holds up only the same lane.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use capz_async::Revision;
use tokio::time::Instant;

use crate::watch::{Key, digest};

/// A full lane in which no pass has begun or ended for this long is not worth waiting for.
const STALLED_AFTER: Duration = Duration::from_millis(250);
/// A shorter delay is not spread, since it may be a place in the line for one of Azure's quotas.
const SHORTEST_SPREAD: Duration = Duration::from_secs(120);

/// Why an object needs a pass, the most urgent reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// It is new, changed or being deleted.
    Edited,
    Unfinished,
    /// It is at rest, and something that it has read has changed.
    Woken,
    Resync,
}

impl Cause {
    pub(crate) fn is_at_rest(self) -> bool {
        self >= Self::Woken
    }
}

/// The passes that may all be held up by one thing, such as a sign-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lane(u64);

impl Lane {
    pub(super) fn named(name: &str) -> Self {
        Self(digest(name))
    }
}

/// How a pass ended.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Done { again_after: Option<Duration>, is_at_rest: bool },
    Failed { again_after: Duration },
}

struct Entry {
    revision: Revision,
    is_at_rest: bool,
    /// Whether it came as a resync, along with all the others that were there at the start.
    is_in_crowd: bool,
    /// The end of the window in which an unchanged object gets no further pass.
    quiet_until: Option<Instant>,
    /// The lane of its last pass, unless a change may have moved it.
    lane: Option<Lane>,
    next: Option<(Cause, Instant)>,
    /// A digest of the `resourceVersion` that its last pass wrote, if nobody else edited it during that pass.
    own_version: Option<u64>,
}

struct Running {
    cause: Cause,
    revision: Revision,
    /// The lane that it has a slot of, or with `None` the kind's own.
    slots: Vec<Option<Lane>>,
    /// The full lane that it has been turned away from.
    refused_by: Option<Lane>,
}

#[derive(Default)]
struct Slots {
    taken: usize,
    taken_at_rest: usize,
    moved_at: Option<Instant>,
}

pub(super) struct Queue {
    concurrency: usize,
    coalescing: Duration,
    /// Whether resyncs may begin.
    is_open: bool,
    entries: HashMap<Key, Entry>,
    /// An entry that has a next pass and none under way is in exactly one of these two.
    later: BTreeSet<(Instant, Key)>,
    due: HashMap<Option<Lane>, BTreeSet<(Cause, Instant, Key)>>,
    running: HashMap<Key, Running>,
    slots: HashMap<Option<Lane>, Slots>,
}

impl Queue {
    pub(super) fn new(concurrency: usize, coalescing: Duration) -> Self {
        let (entries, later, due, running, slots) = Default::default();
        Self { concurrency, coalescing, is_open: false, entries, later, due, running, slots }
    }

    pub(super) fn allow_resyncs(&mut self) {
        self.is_open = true;
    }

    /// Takes in an object that is new to the queue, or has changed.
    pub(super) fn put(&mut self, key: &Key, revision: Revision, cause: Cause) {
        self.unlist(key);
        let is_in_crowd = cause == Cause::Resync;
        let first = || Entry {
            revision,
            is_at_rest: false,
            is_in_crowd,
            quiet_until: None,
            lane: None,
            next: None,
            own_version: None,
        };
        let entry = self.entries.entry(key.clone()).or_insert_with(first);
        entry.quiet_until.take_if(|_| entry.revision != revision);
        (entry.revision, entry.is_at_rest, entry.lane) = (revision, cause.is_at_rest(), None);
        self.ask(key, cause, Duration::ZERO);
    }

    /// `if_at_rest` is the cause for an object that has nothing else to do.
    pub(super) fn wake(&mut self, key: &Key, if_at_rest: Cause) {
        self.unlist(key);
        let Some(entry) = self.entries.get_mut(key) else { return };
        entry.lane = None;
        let cause = if entry.is_at_rest { if_at_rest } else { Cause::Unfinished };
        self.ask(key, cause, Duration::ZERO);
    }

    pub(super) fn forget(&mut self, key: &Key) {
        self.unlist(key);
        self.entries.remove(key);
    }

    /// Whether `version` is what its last pass wrote, so that the only edit since can have been the controller's own.
    pub(super) fn is_own_version(&self, key: &Key, version: &str) -> bool {
        self.entries.get(key).is_some_and(|entry| entry.own_version == Some(digest(version)))
    }

    pub(super) fn set_own_version(&mut self, key: &Key, version: Option<&str>) {
        self.entries.entry(key.clone()).and_modify(|entry| entry.own_version = version.map(digest));
    }

    /// When the next pass that is not yet due will be.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.later.first().map(|(at, _)| *at)
    }

    /// Begins the most urgent pass that there is room for. Among equals the least busy lane goes first.
    pub(super) fn begin(&mut self) -> Option<(Key, Cause)> {
        let now = Instant::now();
        while self.next_due().is_some_and(|at| at <= now) {
            let (at, key) = self.later.pop_first()?;
            if let Some(Entry { lane, next: Some((cause, _)), .. }) = self.entries.get(&key) {
                self.due.entry(*lane).or_default().insert((*cause, at, key));
            }
        }
        let firsts = self.due.iter().filter_map(|(lane, due)| Some((*lane, due.first()?)));
        let may_begin = |lane, cause| {
            (self.is_open || cause != Cause::Resync) && self.has_room(None, cause) && self.has_room(lane, cause)
        };
        let busy = |lane: Option<Lane>| self.slots.get(&lane).map_or(0, |slots| slots.taken);
        let (lane, (cause, _, key)) = firsts
            .filter(|(lane, (cause, ..))| may_begin(*lane, *cause))
            .min_by_key(|(lane, (cause, at, _))| (*cause, busy(*lane), *at))
            .map(|(lane, first)| (lane, first.clone()))?;

        self.unlist(&key);
        let entry = self.entries.get_mut(&key)?;
        (entry.next, entry.quiet_until) = (None, None);
        let running = Running { cause, revision: entry.revision, slots: Vec::new(), refused_by: None };
        self.running.insert(key.clone(), running);
        self.hold_only(&key, [None].into_iter().chain(lane.map(Some)).collect());
        Some((key, cause))
    }

    /// Moves a pass to `lane`. If that is full it says until when a slot is worth waiting for.
    pub(super) fn join(&mut self, key: &Key, lane: Lane) -> Result<(), Instant> {
        let Some(running) = self.running.get(key) else { return Ok(()) };
        let has_slot = running.slots.contains(&Some(lane)) || self.has_room(Some(lane), running.cause);
        self.running.entry(key.clone()).and_modify(|it| it.refused_by = (!has_slot).then_some(lane));
        if !has_slot {
            let moved_at = self.slots.get(&Some(lane)).and_then(|slots| slots.moved_at);
            return Err(moved_at.unwrap_or_else(Instant::now) + STALLED_AFTER);
        }
        self.hold_only(key, vec![Some(lane)]);
        Ok(())
    }

    /// Whether the pass under way has found its lane full.
    pub(super) fn is_turned_away(&self, key: &Key) -> bool {
        self.running.get(key).is_some_and(|running| running.refused_by.is_some())
    }

    pub(super) fn end(&mut self, key: &Key, end: End) {
        let joined = self.running.get(key).and_then(|running| *running.slots.first()?);
        self.hold_only(key, Vec::new());
        let (Some(running), Some(entry)) = (self.running.remove(key), self.entries.get_mut(key)) else { return };
        if entry.next.is_none() {
            entry.lane = running.refused_by.or(joined);
        }
        let again_after = match end {
            _ if running.refused_by.is_some() => return self.ask(key, running.cause, Duration::ZERO),
            End::Failed { again_after } => return self.ask(key, running.cause.max(Cause::Unfinished), again_after),
            End::Done { again_after, is_at_rest } => {
                let is_unchanged = running.revision == entry.revision && entry.revision != Revision::Deleting;
                entry.quiet_until = Instant::now().checked_add(self.coalescing).filter(|_| is_unchanged);
                entry.is_at_rest = is_at_rest;
                again_after
            }
        };
        let cause = if entry.is_at_rest { Cause::Resync } else { Cause::Unfinished };
        match again_after {
            Some(delay) if delay >= SHORTEST_SPREAD && cause == Cause::Resync && entry.is_in_crowd => {
                entry.is_in_crowd = false;
                let thousandths = 250 + u32::try_from(digest(key) % 750).unwrap_or_default();
                self.ask(key, cause, delay / 1000 * thousandths);
            }
            Some(delay) => self.ask(key, cause, delay),
            None => self.list(key),
        }
    }

    /// Objects at rest get half of the slots, so that an edit never waits for them.
    fn has_room(&self, lane: Option<Lane>, cause: Cause) -> bool {
        self.slots.get(&lane).is_none_or(|slots| {
            slots.taken < self.concurrency
                && (!cause.is_at_rest() || slots.taken_at_rest < self.concurrency.div_ceil(2))
        })
    }

    fn hold_only(&mut self, key: &Key, wanted: Vec<Option<Lane>>) {
        let Some(running) = self.running.get_mut(key) else { return };
        let (at_rest, now) = (usize::from(running.cause.is_at_rest()), Some(Instant::now()));
        for lane in &wanted {
            let slots = self.slots.entry(*lane).or_default();
            (slots.taken, slots.taken_at_rest, slots.moved_at) = (slots.taken + 1, slots.taken_at_rest + at_rest, now);
        }
        for lane in std::mem::replace(&mut running.slots, wanted) {
            let slots = self.slots.entry(lane).or_default();
            (slots.taken, slots.taken_at_rest, slots.moved_at) = (slots.taken - 1, slots.taken_at_rest - at_rest, now);
            if slots.taken == 0 {
                self.slots.remove(&lane);
            }
        }
    }

    /// The next pass of an entry that is not listed comes no later, and is no less urgent, than this.
    fn ask(&mut self, key: &Key, cause: Cause, delay: Duration) {
        if let Some((entry, at)) = self.entries.get_mut(key).zip(Instant::now().checked_add(delay)) {
            entry.next = Some(entry.next.map_or((cause, at), |(other, then)| (cause.min(other), at.min(then))));
        }
        self.list(key);
    }

    fn list(&mut self, key: &Key) {
        if let Some(Entry { next: Some((_, at)), quiet_until, .. }) = self.entries.get_mut(key)
            && !self.running.contains_key(key)
        {
            *at = quiet_until.map_or(*at, |until| until.max(*at));
            self.later.insert((*at, key.clone()));
        }
    }

    fn unlist(&mut self, key: &Key) {
        let Some(Entry { next: Some((cause, at)), lane, .. }) = self.entries.get(key) else { return };
        self.later.remove(&(*at, key.clone()));
        if let Some(due) = self.due.get_mut(lane)
            && due.remove(&(*cause, *at, key.clone()))
            && due.is_empty()
        {
            self.due.remove(lane);
        }
    }
}

#[cfg(test)]
mod tests;
