//! Sends requests behind their saved intents, and folds in the answers.

use std::time::Duration;

use futures::future::join_all;
use tracing::Instrument;

use super::{Order, Pass, Request, lanes::OPERATION_BYTES, timing::MOMENT};
use crate::{
    Change, Client, Descriptor, ErrorKind, Outcome, Pending, Result, Started, WriteMethod,
    error::redact::redact,
    state::{Record, Running, StoredClaim, UnknownFields, Verb},
};

impl Pass<'_> {
    /// Records the intent of an order that is to be sent, and gives the most that it can add to the State's size.
    pub(crate) fn intend(&mut self, descriptor: &Descriptor, order: &Order) -> usize {
        let stored = self.state.record(descriptor.id()).cloned();
        let mut record = stored.unwrap_or_else(|| Record::new(descriptor.profile.clone()));
        (record.intent, record.mark, record.converged) = (Some(order.intent.clone()), None, None);
        record.failure.iter_mut().for_each(|failure| failure.retry_at = order.intent.at);
        let bytes = OPERATION_BYTES + serde_json::to_vec(&record).map_or(0, |json| json.len());
        self.state.put(record);
        bytes
    }

    /// Saves the intents, sends the orders together, and saves the operations that they start.
    ///
    /// Each has the changes that cause it. One gets no outcome if its work is already over, and needs another look.
    pub(crate) async fn send(&mut self, orders: &[(&Descriptor, &Order, &[Change])]) -> Result<Vec<Option<Outcome>>> {
        self.before_write().await?;
        self.save().await?;
        let client = self.reconciler.client();
        let mut sends = Vec::new();
        for (descriptor, order, changes) in orders {
            let span = tracing::info_span!("resource", id = %descriptor.id());
            let because: Vec<_> =
                changes.iter().filter(|_| order.intent.verb == Verb::Update).map(Change::path).collect();
            span.in_scope(|| tracing::info!(?because, "sending {}", order.intent.verb.as_str()));
            sends.push(begin(client, &order.request).instrument(span));
        }
        let answers = join_all(sends).await;

        let has_started_operation = answers.iter().any(|answer| matches!(answer, Ok(Started::Running { .. })));
        let answered = orders.iter().zip(answers);
        let outcomes = answered.map(|((descriptor, order, _), answer)| self.fold(descriptor, order, answer)).collect();
        if has_started_operation {
            self.save().await?;
        }
        Ok(outcomes)
    }

    fn fold(&mut self, descriptor: &Descriptor, order: &Order, answer: Result<Started>) -> Option<Outcome> {
        let now = self.reconciler.clock.now();
        let mut record = self.state.record(descriptor.id())?.clone();
        match &order.request {
            Request::Write(..) => self.reads.forget_family_of(descriptor.id()),
            Request::Delete(_) => self.reads.forget_all(),
        }
        let outcome = match answer {
            Ok(Started::Done(body)) => {
                record.succeed(now);
                if let (Request::Write(requests, _), Some(body)) = (&order.request, body)
                    && let [request] = requests.as_slice()
                    && request.method == WriteMethod::Put
                    && request.target == *descriptor.target()
                    && body.id().as_ref() == Some(descriptor.id())
                {
                    self.reads.seed(&request.target, Ok(Some(body)));
                }
                None
            }
            Ok(Started::AlreadyExisted) if record.has_lost_create => {
                record.succeed(now);
                None
            }
            Ok(Started::AlreadyExisted) => {
                (record.intent, record.claim, record.has_stray_tags) = (None, Some(StoredClaim::Foreign), true);
                Some(Outcome::Pending(Pending::new("somebody else has just made it; taking our tags off", MOMENT)))
            }
            Ok(Started::Running { operation, retry_after }) => {
                let mut running = Running {
                    operation,
                    poll_at: now,
                    interval_seconds: None,
                    poll_error: None,
                    failing_since: None,
                    stalled: None,
                    unknown: UnknownFields::new(),
                };
                running.schedule(retry_after, Duration::ZERO, now);
                record.intent.iter_mut().for_each(|intent| intent.running = Some(running.clone()));
                record.in_progress(now)
            }
            Err(error) => {
                self.state.reread_what_is_named_in(&error);
                if !error.leaves_doubt() {
                    record.intent = None;
                    let is_create = order.intent.verb == Verb::Create;
                    // A create that finds no room is refused, and may still leave the resource behind as `Failed`.
                    record.has_lost_create |=
                        is_create && matches!(error.kind(), ErrorKind::Capacity | ErrorKind::ProvisioningFailed);
                    // A refused create made no disks or the like either, so whatever takes their names later is not ours.
                    let is_unmade =
                        |other: &Record| !other.existed && other.profile.created_by.as_ref() == Some(descriptor.id());
                    if is_create && !record.has_lost_create {
                        self.state.0.resources.retain(|_, other| !is_unmade(other));
                    }
                }
                let may_have_lost_a_race = descriptor.is_contended
                    && order.intent.verb == Verb::Create
                    && error.kind() == ErrorKind::Rejected
                    && matches!(error.status(), Some(400 | 409));
                let error = if may_have_lost_a_race { error.edit(|it| it.kind = ErrorKind::Conflict) } else { error };
                Some(record.fail(error, Some(order.intent.fingerprint.clone()), now))
            }
        };
        self.state.put(record);
        outcome
    }
}

async fn begin(client: &dyn Client, request: &Request) -> Result<Started> {
    match request {
        Request::Write(requests, secrets) => {
            let mut answer = Started::Done(None);
            for request in requests {
                answer = client.begin_create_or_update(request).await.map_err(|error| redact(error, secrets))?;
                // Only one operation can be followed. The read after it shows what is still to send.
                if matches!(answer, Started::Running { .. }) {
                    break;
                }
            }
            Ok(answer)
        }
        Request::Delete(request) => client.begin_delete(request).await,
    }
}
