//! Any body in Azure, then two specs in turn, through the real engine.
//!
//! The input drives a generator with few names and values, so that the three bodies often overlap.
//! Each field of `properties` is named for the rule that it has.

#![no_main]

use capz::{Desired, GenericResource, MemoryStore, Owner, Policy, Progress, Reconciler, ResourceId};
use capz_fuzz::{FakeAzure, block_on};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use serde_json::{Map, Value, json};

const FOREIGN: &str = "foreign";
/// The lists that others add to, each with the pointer to an entry's key.
const SHARED_LISTS: [(&str, &str); 3] = [("named", "/name"), ("keyed", "/id"), ("members", "")];

fn rules(desired: Desired) -> Desired {
    desired
        .keyed("properties.keyed", "id")
        .members("properties.members")
        .map("properties.map")
        .unordered("properties.unordered")
        .ordered("properties.ordered")
        .withdrawable("properties.withdrawable")
        .create_only("properties.createOnly")
        .exact("properties.exact")
        .absent_means("properties.defaulted", true)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let input = &mut Unstructured::new(bytes);
    if let (Ok(held), Ok(first), Ok(second)) = (body(input), body(input), body(input)) {
        block_on(check(with_foreign_entries(held), [first, second]));
    }
});

async fn check(held: Value, specs: [Value; 2]) {
    let azure = FakeAzure::holding(held);
    let reconciler = Reconciler::new(azure.clone()).with_policy(Policy::new().adopt());
    let (owner, mut store) = (Owner::new("demo", "us"), MemoryStore::new());
    let id = ResourceId::group("s", "g").unwrap().resource("A.B/things", "t").unwrap();
    let mut earlier = &Value::Null;
    for wanted in &specs {
        let before = azure.body();
        let spec = GenericResource::new(&id, "1", wanted.clone()).with_rules(rules);
        let mut is_done = false;
        for _ in 0..3 {
            let step = reconciler.create_or_update_resource(&spec, &owner, &mut store).await;
            is_done = matches!(step, Ok(Progress::Done(_)));
        }
        let after = azure.body();
        let story = || format!("\nearlier {earlier}\nwanted {wanted}\nbefore {before}\nafter {after}");
        assert!(azure.take_writes().len() <= 1 && is_done, "one write was not enough{}", story());
        assert!(keeps_the_unnamed(&before, &after, [wanted, earlier]), "a foreign field changed{}", story());
        assert_eq!(after["properties"]["createOnly"], before["properties"]["createOnly"], "{}", story());
        for (list, key) in SHARED_LISTS {
            let [before, after, earlier, wanted] = [&before, &after, earlier, wanted].map(|it| keys(it, list, key));
            let mut expected: Vec<_> = before.into_iter().filter(|key| !earlier.contains(key)).chain(wanted).collect();
            expected.sort();
            expected.dedup();
            assert_eq!(after, expected, "{list} should hold what is foreign and what is wanted{}", story());
        }
        earlier = wanted;
    }
}

/// Whether every field that neither spec names, outside lists, is as it was.
fn keeps_the_unnamed(before: &Value, after: &Value, specs: [&Value; 2]) -> bool {
    before.as_object().into_iter().flatten().all(|(name, held)| {
        let named = specs.map(|spec| spec.as_object()?.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)));
        match named.map(|field| field.map(|(_, value)| value)) {
            [None, None] => after[name] == *held,
            [Some(wanted), earlier] if wanted.is_object() => {
                keeps_the_unnamed(held, &after[name], [wanted, earlier.unwrap_or(&Value::Null)])
            }
            _ => true,
        }
    })
}

fn keys(body: &Value, list: &str, key: &str) -> Vec<String> {
    let entries = body["properties"][list].as_array().into_iter().flatten();
    let mut keys: Vec<_> = entries.map(|entry| entry.pointer(key).unwrap().as_str().unwrap().to_lowercase()).collect();
    keys.sort();
    keys
}

fn with_foreign_entries(mut held: Value) -> Value {
    for ((list, _), entry) in
        SHARED_LISTS.iter().zip([json!({"name": FOREIGN}), json!({"id": FOREIGN}), json!(FOREIGN)])
    {
        let entries = held["properties"][list].as_array().cloned().unwrap_or_default();
        held["properties"][list] = entries.into_iter().chain([entry]).collect();
    }
    held["tags"][FOREIGN] = json!(FOREIGN);
    held["properties"]["map"][FOREIGN] = json!(FOREIGN);
    held
}

fn body(input: &mut Unstructured<'_>) -> Result<Value> {
    let mut properties = Map::new();
    while input.ratio(3, 4)? && !input.is_empty() {
        let plain = ["plain", "unordered", "ordered", "withdrawable", "createOnly", "exact", "defaulted"];
        let (name, value) = match input.int_in_range(0..=7)? {
            0 => ("named", entries(input, "name", 1)?.into()),
            1 => ("keyed", entries(input, "id", 1)?.into()),
            2 => ("members", words(input)?.into()),
            3 => ("map", object(input, 2)?),
            _ => (*input.choose(&plain)?, value(input, 3)?),
        };
        properties.insert(name.to_owned(), value);
    }
    let tags: Result<Value> = words(input)?.into_iter().map(|key| Ok((key, *input.choose(&["", "v", "V"])?))).collect();
    Ok(json!({"tags": tags?, "properties": properties}))
}

/// Some names, which differ by more than their case, as they do in Azure.
fn words(input: &mut Unstructured<'_>) -> Result<Vec<&'static str>> {
    let spellings = [["a", "A"], ["b/~[=]", "B/~[=]"], ["c", "C"]].into_iter();
    let pick = |[lower, upper]: [&'static str; 2]| input.choose(&[None, Some(lower), Some(upper), None]).copied();
    spellings.map(pick).filter_map(Result::transpose).collect()
}

fn entries(input: &mut Unstructured<'_>, key: &str, depth: u8) -> Result<Vec<Value>> {
    let names = words(input)?;
    let entry = |name: &str| {
        let mut entry = object(input, depth)?;
        entry[key] = name.into();
        Ok(entry)
    };
    names.into_iter().map(entry).collect()
}

fn object(input: &mut Unstructured<'_>, depth: u8) -> Result<Value> {
    words(input)?.into_iter().map(|name| Ok((name, value(input, depth)?))).collect()
}

fn value(input: &mut Unstructured<'_>, depth: u8) -> Result<Value> {
    let scalars =
        json!([null, false, true, 0, 1, 1.0, "", "word", "WORD", "two words", "/subscriptions/S/", "/subscriptions/s"]);
    match input.int_in_range(0..=if depth == 0 { 0 } else { 4 })? {
        0 => Ok(input.choose(scalars.as_array().unwrap())?.clone()),
        1 => object(input, depth - 1),
        2 => (0..input.int_in_range(0..=3)?).map(|_| value(input, depth - 1)).collect(),
        3 => Ok(entries(input, "name", depth - 1)?.into()),
        _ => Ok(entries(input, "name", depth - 1)?.into_iter().chain([json!({})]).collect()),
    }
}
