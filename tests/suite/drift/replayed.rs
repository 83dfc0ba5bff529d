//! What was once PUT needs no write against what Azure made of it.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const QUIET: &str = "needed no write";

#[tokio::test]
#[ignore = "reads ../shared, or CAPZ_RECORDINGS"]
async fn no_recording_shows_false_drift() {
    let (mut counts, mut kinds, mut faults) = (BTreeMap::<_, usize>::new(), BTreeSet::new(), Vec::new());
    for story in stories() {
        for (index, read) in story.exchanges.iter().enumerate() {
            let Some(id) = read.settled_read() else { continue };
            let verdict = judge(&id, &story.exchanges[..index], read).await.unwrap_or_else(|fault| {
                faults.push(format!("{} #{index}: {fault}", story.name));
                "drifted"
            });
            *counts.entry(verdict).or_default() += 1;
            kinds.extend((verdict == QUIET).then(|| id.resource_type().to_lowercase()));
        }
    }
    println!("Of the reads of a provisioned resource: {counts:#?}\nThe quiet ones are of {} kinds.", kinds.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(counts.contains_key(QUIET), "nothing was compared");
}

async fn judge(id: &ResourceId, earlier: &[Exchange], read: &Exchange) -> Result<&'static str, String> {
    let writes = || earlier.iter().rev().filter(|it| it.is_accepted_write()).filter_map(|it| Some((it.id()?, it)));
    let Some((_, put)) = writes().find(|(written, _)| written == id).filter(|(_, it)| it.method == "PUT") else {
        return Ok("follow no PUT");
    };
    if !put.request_body.is_object() {
        return Ok("follow a PUT whose body was not recorded");
    }
    let outcome = written(id, &put.request_body, &read.body).await;
    let Some(after) = outcome.map_err(|error| error.to_string())? else { return Ok(QUIET) };

    let mut since = writes().take_while(|(written, _)| written != id);
    if since.any(|(written, _)| written.is_under(id) || id.is_under(&written)) {
        return Ok("differ after a later write to a parent or child");
    }
    let fields = differences(&read.body, &after);
    let was_never_kept = |field: &String| put.body.is_object() && put.body.pointer(field).is_none();
    if !is_known(id) && fields.iter().filter(|field| !field.ends_with("/provisioningState")).all(was_never_kept) {
        return Ok("are of a kind that we never write, and lack a field that even the PUT's answer lacked");
    }
    Err(format!("would write {fields:?}"))
}
