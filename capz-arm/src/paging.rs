//! Reads a collection page by page.
//!
//! <https://github.com/Azure/azure-resource-manager-rpc/blob/master/v1.0/resource-api-reference.md>

use std::collections::HashSet;

use capz_async::{Error, ErrorKind, Query, Result};
use serde::de::DeserializeOwned;

use crate::{
    connection::{Call, Connection},
    page,
    refusal::is_absent,
};

const MAX_PAGES: usize = 1000;
const MAX_TOTAL_BYTES: usize = 128 << 20;
const MAX_PARSED_BYTES: usize = 512 << 20;

/// Visits each item, with its text. It visits all or ends in an error: a short list could pass for an empty group.
pub(crate) async fn list<T: DeserializeOwned>(
    connection: &Connection,
    query: &Query,
    visit: &mut (dyn FnMut(T, &[u8]) + Send),
) -> Result<()> {
    let invalid =
        |why: &str| Error::new(ErrorKind::InvalidResponse, format!("the list of {} {why}", query.collection()));
    let mut answer = connection.send(Call::get(connection.addresses().collection(query)?)).await?;
    let (mut followed, mut bytes, mut parsed) = (HashSet::new(), 0, 0_usize);
    loop {
        parsed = parsed.saturating_add(answer.parsed_size());
        if parsed > MAX_PARSED_BYTES {
            return Err(invalid(&format!("would take over {} MiB of memory", MAX_PARSED_BYTES >> 20)));
        }
        let next_link = page::read(&answer, visit)?;
        bytes += answer.body_len();
        drop(answer);
        let Some(next_link) = next_link else { return Ok(()) };

        let url = connection.addresses().follow(&next_link)?;
        if !followed.insert(url.clone()) {
            return Err(invalid("has a nextLink that leads back to an earlier page"));
        }
        if followed.len() >= MAX_PAGES || bytes > MAX_TOTAL_BYTES {
            return Err(invalid(&format!("is longer than {MAX_PAGES} pages or {} MiB", MAX_TOTAL_BYTES >> 20)));
        }
        answer = match connection.send(Call::get(url).continuing()).await {
            // To the caller, not found would mean that the collection's parent is gone.
            Err(error) if is_absent(&error) => {
                let message = format!("a later page of {} was not found", query.collection());
                return Err(Error::new(ErrorKind::Unavailable, message).with_source(error));
            }
            answer => answer?,
        };
    }
}
