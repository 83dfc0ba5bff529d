//! Any text as a stored State: read, written again, and then used for an apply and a delete.

#![no_main]

use capz::{
    ErrorKind, GenericResource, Graph, MemoryStore, Owner, Reconciler, ResourceId, Result, Scope, State, Survey,
    async_trait,
};
use capz_fuzz::{FakeAzure, block_on};
use serde_json::{Value, json};

struct OneGroup(Owner);

#[async_trait]
impl Scope for OneGroup {
    fn owner(&self) -> &Owner {
        &self.0
    }

    async fn graph(&self, _: &Survey<'_>) -> Result<Graph> {
        let mut graph = Graph::new();
        graph.add(GenericResource::new(ResourceId::group("s", "g")?, "1", json!({"tags": {"team": "blue"}})));
        Ok(graph)
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_usable = match State::from_json(text) {
        Ok(state) => {
            let again = State::from_json(&state.to_json()).expect("what was written can be read");
            assert_eq!(comparable(&again), comparable(&state));
            comparable(&state)["binding"]["owner"].as_str().is_none_or(|owner| owner == "us")
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::InvalidState);
            false
        }
    };

    let held = json!({"tags": {Owner::TAG: "us"}});
    let (azure, mut store) = (FakeAzure::holding(held.clone()), MemoryStore::from_json(text));
    let (reconciler, scope) = (Reconciler::new(azure.clone()), OneGroup(Owner::new("demo", "us")));
    let applied = block_on(reconciler.apply(&scope, &mut store));
    let deleted = block_on(reconciler.delete(&scope, &mut store));
    if is_usable {
        store.json().inspect(|saved| drop(State::from_json(saved).expect("what was saved can be read")));
    } else {
        assert!(!applied.is_done() && !deleted.is_done());
        assert_eq!((store.json().as_deref(), azure.body()), (Some(text), held), "a refused State changes nothing");
    }
});

/// serde_json may read a long decimal one bit off, so those are compared in single precision.
fn comparable(state: &State) -> Value {
    fn round(value: &mut Value) {
        match value {
            Value::Number(number) if number.is_f64() => *value = json!(number.as_f64().map(|it| it as f32)),
            Value::Array(items) => items.iter_mut().for_each(round),
            Value::Object(fields) => fields.values_mut().for_each(round),
            _ => {}
        }
    }
    let mut value = json!(state);
    round(&mut value);
    value
}
