//! Any statuses, headers and bodies as ARM's answers, through the real client and no network.
//!
//! The input is answers separated by a line `---`. Each is a status, header lines, a blank line and a body.

#![no_main]

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use azure_core::{
    credentials::{AccessToken, TokenRequestOptions},
    error::ErrorKind as CoreKind,
    http::{AsyncRawResponse, Request, headers::Headers},
    time::OffsetDateTime,
};
use capz::{
    ActionRequest, Creator, DeleteRequest, Deleter, Error, Getter, Invoker, Polled, Poller, Query, ResourceId, Result,
    Started, Target, WriteMethod, WriteRequest,
    arm::{ArmClient, Cloud, HttpClient, TokenCredential},
    async_trait,
};
use capz_fuzz::block_on;
use serde_json::json;

const ARM: &str = "https://arm.test";
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Debug)]
struct Script {
    answers: Vec<String>,
    statuses_given: Mutex<Vec<u16>>,
}

#[async_trait]
impl HttpClient for Script {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        assert!(request.url().as_str().starts_with(&format!("{ARM}/")), "the token would go to {}", request.url());
        let mut given = self.statuses_given.lock().unwrap();
        let ended = || azure_core::Error::with_message(CoreKind::Connection, "the script has ended");
        let answer = self.answers.get(given.len()).ok_or_else(ended)?;
        let (head, body) = answer.split_once("\n\n").unwrap_or((answer, ""));
        let status = head.lines().next().and_then(|line| line.parse().ok()).filter(|it| (100..600).contains(it));
        let mut headers = Headers::new();
        // HTTP has no other header names, and azure_core panics on some.
        for (name, value) in head.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| name.is_ascii()) {
            headers.insert(name.to_ascii_lowercase(), value.to_owned());
        }
        let status: u16 = status.unwrap_or(200);
        given.push(status);
        Ok(AsyncRawResponse::from_bytes(status.into(), headers, body.to_owned()))
    }
}

#[async_trait]
impl TokenCredential for Script {
    async fn get_token(&self, _: &[&str], _: Option<TokenRequestOptions<'_>>) -> azure_core::Result<AccessToken> {
        Ok(AccessToken::new("token", OffsetDateTime::now_utc() + LONGEST_WAIT))
    }
}

impl Script {
    /// A new client each time, since one remembers throttling.
    fn start(text: &str) -> (Arc<Self>, ArmClient) {
        let answers = text.split("\n---\n").map(str::to_owned).collect();
        let script = Arc::new(Self { answers, statuses_given: Mutex::default() });
        let client = ArmClient::builder(Cloud::custom(ARM).unwrap(), script.clone()).with_transport(script.clone());
        (script, client.build().unwrap())
    }

    fn last_status(&self) -> u16 {
        *self.statuses_given.lock().unwrap().last().unwrap()
    }

    fn ended_well(&self) -> bool {
        (200..300).contains(&self.last_status())
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| block_on(check(text)));

async fn check(text: &str) {
    let id = ResourceId::group("s", "g").unwrap().resource("Microsoft.Network/virtualNetworks", "n").unwrap();
    let target = Target::new(&id, "1");

    let (script, client) = Script::start(text);
    match client.get(&target).await {
        Ok(Some(resource)) => assert!(script.ended_well() && resource.json().is_object()),
        Ok(None) => assert_eq!(script.last_status(), 404, "only not found means absent"),
        Err(error) => check_error(&error),
    }

    let (script, client) = Script::start(text);
    match client.list(&Query::children(&id, "subnets", "1")).await {
        Ok(_) => assert!(script.ended_well(), "a part of a list passed for the whole"),
        Err(error) => check_error(&error),
    }

    let (script, client) = Script::start(text);
    let started = client.begin_create_or_update(&WriteRequest::new(target.clone(), WriteMethod::Put, json!({}))).await;
    assert!(started.is_err() || script.ended_well());
    follow(&script, &client, started).await;

    let (script, client) = Script::start(text);
    follow(&script, &client, client.begin_delete(&DeleteRequest::new(target.clone())).await).await;

    let (script, client) = Script::start(text);
    follow(&script, &client, client.begin_action(&ActionRequest::new(target, "act")).await).await;
}

async fn follow(script: &Script, client: &ArmClient, started: Result<Started>) {
    let (mut operation, mut wait) = match started {
        Ok(Started::Running { operation, retry_after, .. }) => (operation, retry_after),
        Ok(_) => return assert!(matches!(script.last_status(), 200 | 201 | 203..300 | 404), "done too soon"),
        Err(error) => return check_error(&error),
    };
    for _ in &script.answers {
        assert!(wait <= Some(LONGEST_WAIT));
        match client.poll(&operation).await {
            Ok(Polled::Running { moved_to, retry_after, .. }) => {
                (operation, wait) = (moved_to.unwrap_or(operation), retry_after);
            }
            Ok(Polled::Succeeded(_)) => return assert!(script.ended_well() || script.last_status() == 404),
            Ok(Polled::Failed(error)) => return check_error(&error),
            Ok(_) => return assert!(matches!(script.last_status(), 404 | 410), "an operation was given up"),
            Err(error) => {
                assert!(!error.message().contains("stored operation"), "the client cannot read its own token");
                check_error(&error);
            }
        }
    }
}

fn check_error(error: &Error) {
    assert!(!error.to_string().is_empty());
    // What ARM says is stored in the State and in conditions, so it is bounded.
    assert!(error.status().is_none() || error.message().len() <= 2048);
    let mut labels = error.code().into_iter().chain(error.request_id());
    assert!(labels.all(|label| label.len() <= 128 && label.bytes().all(|byte| byte.is_ascii_graphic())), "{error:?}");
    assert!(error.requeue_after() <= Some(LONGEST_WAIT), "{error:?}");
}
