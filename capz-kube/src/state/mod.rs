//! The State, in an annotation of its object.
//!
//! Unlike the status, an annotation comes back from a backup and goes along in `clusterctl move`. Being one value of
//! one object, it is saved whole or not at all, and nothing can be collected from under it.

mod encoding;

use async_trait::async_trait;
use capz_async::{Error, ErrorKind, Result, State, Store};
use kube::api::ObjectMeta;
use serde_json::json;

use crate::{
    Object,
    object::{Part, annotation},
};

pub(crate) const STATE: &str = "capz-rs/state";
/// The object that saved the State, which tells a copy from its original.
pub(crate) const STATE_OF: &str = "capz-rs/state-of";
/// Azure may hold resources of the object's that its State does not.
pub(crate) const STATE_MISSING: &str = "capz-rs/state-missing";

/// For all of an object's annotations together:
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/api/validation/objectmeta.go#L36>
const ANNOTATION_BYTES: usize = 256 * 1024;
/// What new resources and operations leave free, so that the resources on record can always be deleted.
const RESERVE_BYTES: usize = 32 * 1024;

/// The State in an object's annotations. It is empty if there is none.
pub fn read_state(metadata: &ObjectMeta) -> Result<State> {
    annotation(metadata, STATE).map_or_else(|| Ok(State::new()), encoding::decode)
}

pub(crate) struct AnnotationStore<'a> {
    object: &'a mut Object,
    /// How many the stored State has.
    resources: usize,
}

impl<'a> AnnotationStore<'a> {
    pub(crate) fn new(object: &'a mut Object) -> Self {
        Self { object, resources: 0 }
    }

    /// The size of all annotations, were the State's text that long.
    fn total_with(&self, text_bytes: usize) -> usize {
        let others = self.object.latest().metadata.annotations.iter().flatten();
        let others = others.filter(|(key, _)| ![STATE, STATE_OF].contains(&key.as_str()));
        let ours = STATE.len() + text_bytes + STATE_OF.len() + self.object.id().len();
        others.map(|(key, value)| key.len() + value.len()).sum::<usize>() + ours
    }
}

#[async_trait]
impl Store for AnnotationStore<'_> {
    async fn load(&mut self) -> Result<State> {
        let state = self.object.state()?;
        self.resources = state.resources().count();
        Ok(state)
    }

    async fn save(&mut self, state: &State) -> Result<()> {
        let (text, resources) = (encoding::encode(&state.to_json())?, state.resources().count());
        // Running operations give their room back.
        let passing: usize = state.long_running_operation_states().iter().map(|it| it.data.len() / 4 * 3).sum();
        let reserve = if resources > self.resources { RESERVE_BYTES.saturating_sub(passing) } else { 0 };
        let limit = ANNOTATION_BYTES - reserve;
        let total = self.total_with(text.len());
        if total > limit {
            let message = format!(
                "a State of {resources} resources would take the object's annotations to {total} bytes, and they may have \
                 {limit}: remove other annotations, or split the object"
            );
            return Err(Error::new(ErrorKind::Store, message));
        }
        let patch = json!({"metadata": {"annotations": {STATE: text, STATE_OF: self.object.id()}}});
        self.object.merge(Part::State, |_| patch.clone()).await?;
        self.resources = resources;
        Ok(())
    }

    async fn before_write(&mut self) -> Result<()> {
        self.object.confirm_cached_reads().await
    }

    /// What comes, such as a signed polling URL, may not compress at all, and base64 then adds a third.
    fn room(&self, state: &State) -> usize {
        let wanted = encoding::encode(&state.to_json()).map_or(ANNOTATION_BYTES, |text| text.len());
        // The engine drops the records of queued requests while it looks at them, and then puts them back.
        let stored = annotation(&self.object.latest().metadata, STATE).map_or(0, str::len);
        (ANNOTATION_BYTES - RESERVE_BYTES).saturating_sub(self.total_with(wanted.max(stored))) / 4 * 3
    }
}
