//! A host for tests, and the suite that every scope joins.

pub mod chaos;
mod faulty_store;
mod host;
mod logs;
pub mod ownership;
mod schema;
mod snapshot;
pub mod story;
pub mod sweep;

use std::path::PathBuf;

pub use faulty_store::Outdated;
pub use host::{Host, simulator, written};
pub use logs::Logs;
pub use ownership::KnownBy;
pub use schema::{documents, filled};
pub use snapshot::Snapshot;
pub use story::{Edition, Story};

pub const SUBSCRIPTION: &str = "00000000-0000-0000-0000-000000000001";

/// A path in the reference folder beside the checkout, which only ignored tests read.
pub fn shared(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path)
}

/// Joins a [`Story`] to the shared suite, as a module of tests.
macro_rules! join_shared_suite {
    ($module:ident, $story:expr) => {
        mod $module {
            use super::*;

            #[tokio::test(start_paused = true)]
            async fn lives_through_the_story() {
                $crate::support::story::run(&$story).await;
            }

            #[tokio::test(start_paused = true)]
            async fn is_left_alone_by_a_namesake() {
                $crate::support::ownership::namesake(&$story).await;
            }

            #[tokio::test(start_paused = true)]
            async fn puts_lost_tags_back_beside_anothers() {
                $crate::support::ownership::lost_tags(&$story).await;
            }

            #[tokio::test(start_paused = true)]
            async fn takes_what_is_unrecorded_only_when_asked() {
                $crate::support::ownership::unrecorded(&$story).await;
            }

            #[tokio::test(start_paused = true)]
            async fn moves_to_a_new_owner_id() {
                $crate::support::ownership::moved(&$story).await;
            }

            #[tokio::test(start_paused = true)]
            async fn survives_a_crash_at_every_request_and_save() {
                $crate::support::sweep::run(&$story).await;
            }

            #[tokio::test(start_paused = true)]
            async fn converges_after_chaos() {
                $crate::support::chaos::run(&$story).await;
            }
        }
    };
}
pub(crate) use join_shared_suite;
