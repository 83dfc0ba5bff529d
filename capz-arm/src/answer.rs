//! One HTTP exchange, bounded in time and size.

use std::time::Duration;

use azure_core::{
    Bytes,
    http::{AsyncResponseBody, HttpClient, Request, headers::Headers},
};
use capz_async::{Error, ErrorKind, Remedy, Result};
use futures::TryStreamExt;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::transport::explain;

const MAX_BODY_BYTES: usize = 32 << 20;
/// How many times its length a body may take once it is parsed, beyond an allowance. The list of SKUs is the densest
/// that Azure sends, and comes to about 20.
const MAX_GROWTH: usize = 32;
const GROWTH_ALLOWANCE_BYTES: usize = 16 << 20;
/// The longest `Retry-After` that is believed.
pub(crate) const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// What a server said. It has no `Debug`, since the body can hold secrets.
pub(crate) struct Answer {
    pub(crate) status: u16,
    headers: Headers,
    /// Kept apart, so that a broken body does not lose the operation that the headers name.
    body: Result<Bytes>,
}

impl Answer {
    pub(crate) async fn fetch(transport: &dyn HttpClient, request: &Request, deadline: Instant) -> Result<Self> {
        let host = request.url().host_str().unwrap_or_default();
        let late = |_| Error::new(ErrorKind::Unavailable, format!("{host} did not answer within the deadline"));
        let response = timeout_at(deadline, transport.execute_request(request)).await.map_err(late)?;
        let (status, headers, body) =
            response.map_err(|cause| broken(&format!("no answer from {host}"), cause))?.deconstruct();
        let body = timeout_at(deadline, read_body(body)).await.map_err(late).flatten();
        Ok(Self { status: status.into(), headers, body })
    }

    #[cfg(test)]
    pub(crate) fn new(status: u16, headers: &[(&'static str, &str)], body: impl Into<Bytes>) -> Self {
        let mut all = Headers::new();
        headers.iter().for_each(|(name, value)| all.insert(*name, value.to_string()));
        Self { status, headers: all, body: Ok(body.into()) }
    }

    #[cfg(feature = "blob")]
    pub(crate) fn into_response(self) -> Result<azure_core::http::AsyncRawResponse> {
        Ok(azure_core::http::AsyncRawResponse::from_bytes(self.status.into(), self.headers, self.body?))
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// A header's value, unless it is absent or blank.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        // `Headers::get_optional_str` builds an error, with a backtrace if those are on, for each miss.
        let (_, value) = self.headers().find(|(held, _)| *held == name)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn body_len(&self) -> usize {
        self.body.as_ref().map_or(0, Bytes::len)
    }

    /// About the most memory that the body can take once it is parsed. Even a small object takes a whole node of a tree.
    pub(crate) fn parsed_size(&self) -> usize {
        const VALUE_BYTES: usize = 128;
        const VALUES_IN_A_NODE: u8 = 5;
        let values = |byte: &u8| u8::from(*byte == b'{') * VALUES_IN_A_NODE + u8::from(matches!(byte, b',' | b'['));
        // A sum that fits a byte lets the compiler count many at a time.
        let chunks = self.body.iter().flat_map(|body| body.chunks(32));
        let count: usize = chunks.map(|chunk| usize::from(chunk.iter().map(values).sum::<u8>())).sum();
        count.saturating_mul(VALUE_BYTES)
    }

    /// The body, which is `Null` if it was empty.
    pub(crate) fn json(&self) -> Result<Value> {
        match self.json_text()? {
            [] => Ok(Value::Null),
            text => serde_json::from_slice(text).map_err(|cause| self.not_json(&cause)),
        }
    }

    /// The body, if it is safe to parse.
    pub(crate) fn json_text(&self) -> Result<&[u8]> {
        let body = self.body.as_ref().map_err(Error::clone)?;
        if self.parsed_size() > GROWTH_ALLOWANCE_BYTES + MAX_GROWTH * body.len() {
            return Err(
                self.invalid(&format!("has so many values that it would take over {MAX_GROWTH} times its size"))
            );
        }
        Ok(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii())
    }

    /// A syntax error gives a position and quotes nothing.
    pub(crate) fn not_json(&self, cause: &serde_json::Error) -> Error {
        self.invalid(&format!("is not JSON: {cause}"))
    }

    pub(crate) fn invalid(&self, why: &str) -> Error {
        Error::new(ErrorKind::InvalidResponse, format!("the answer (HTTP {}) {why}", self.status))
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let millis = |name| number(self.header(name)?, 0.001);
        millis("retry-after-ms").or_else(|| millis("x-ms-retry-after-ms")).or_else(|| {
            let value = self.header("retry-after")?;
            number(value, 1.0).or_else(|| self.time_until(value))
        })
    }

    /// Measured on the server's own clock if it gave one, since ours may be off.
    fn time_until(&self, date: &str) -> Option<Duration> {
        let parse = |date| DateTimeParser::new().parse_timestamp(date).ok();
        let now = self.header("date").and_then(parse).unwrap_or_else(Timestamp::now);
        seconds(parse(date)?.duration_since(now).as_secs_f64())
    }
}

fn number(text: &str, unit_in_seconds: f64) -> Option<Duration> {
    // Parsing alone would take `inf` and `1e9`.
    let plain = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    seconds(text.parse::<f64>().ok().filter(|_| plain)? * unit_in_seconds)
}

pub(crate) fn seconds(count: f64) -> Option<Duration> {
    (count > 0.0).then(|| Duration::from_secs_f64(count.min(MAX_RETRY_AFTER.as_secs_f64())))
}

async fn read_body(mut stream: AsyncResponseBody) -> Result<Bytes> {
    let mut body = Vec::new();
    while let Some(chunk) = stream.try_next().await.map_err(|cause| broken("the answer was cut short", cause))? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            let message = format!("the answer is larger than {} MiB", MAX_BODY_BYTES >> 20);
            return Err(Error::new(ErrorKind::InvalidResponse, message));
        }
        // Copied at once, since each chunk that is kept holds on to a whole read buffer of the connection's.
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

fn broken(what: &str, cause: azure_core::Error) -> Error {
    let why = explain(&cause);
    // rustls's words. Its error type is not ours to name, since reqwest chooses the version.
    // https://docs.rs/rustls/0.23/rustls/enum.Error.html#variant.InvalidCertificate
    let error = match why.starts_with("invalid peer certificate") {
        true => Error::new(
            ErrorKind::Unauthenticated,
            format!("{what}: {why}. Check the endpoint, and trust the root certificate that signed its own"),
        )
        .with_remedies(&[Remedy::TrustCertificate]),
        false => Error::new(ErrorKind::Unavailable, format!("{what}: {why}")),
    };
    error.with_source(cause)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn wait(headers: &[(&'static str, &str)]) -> Option<f64> {
        Answer::new(429, headers, "").retry_after().map(|wait| wait.as_secs_f64())
    }

    #[test]
    fn every_form_of_retry_after_is_read() {
        assert_eq!(wait(&[("retry-after", " 12 ")]), Some(12.0));
        assert_eq!(wait(&[("retry-after", "1.5")]), Some(1.5));
        assert_eq!(wait(&[("retry-after", "12"), ("retry-after-ms", "250")]), Some(0.25));
        assert_eq!(wait(&[("retry-after", "12"), ("x-ms-retry-after-ms", "500")]), Some(0.5));
        assert_eq!(wait(&[("retry-after", "12"), ("retry-after-ms", "soon")]), Some(12.0));
        let date = ("date", "Sun, 06 Nov 1994 08:49:37 GMT");
        assert_eq!(wait(&[("retry-after", "Sun, 06 Nov 1994 08:51:07 GMT"), date]), Some(90.0));
    }

    #[test]
    fn a_senseless_retry_after_is_ignored_and_an_absurd_one_is_capped() {
        for value in ["", "0", "-5", "soon", "NaN", "inf", "1e9", ".", "Sun, 06 Nov 1994 08:49:37 GMT"] {
            assert_eq!(wait(&[("retry-after", value)]), None, "{value:?}");
        }
        for value in ["3601", &"9".repeat(400), "Fri, 01 Jan 9999 00:00:00 GMT"] {
            assert_eq!(wait(&[("retry-after", value)]), Some(3600.0), "{value:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_retry_after_is_at_most_an_hour(
            name in prop::sample::select(&["retry-after", "retry-after-ms", "x-ms-retry-after-ms"]),
            value in r"[0-9.]{0,30}|\PC{0,30}|[0-3][0-9] (Jan|Feb) [0-9]{4} [0-2][0-9]:[0-6][0-9]:[0-6][0-9] GMT",
        ) {
            prop_assert!(wait(&[(name, &value)]).is_none_or(|wait| wait <= 3600.0));
        }

        #[test]
        fn whole_seconds_are_taken_exactly(count in 1u32..=3600) {
            prop_assert_eq!(wait(&[("retry-after", &count.to_string())]), Some(f64::from(count)));
        }
    }
}
