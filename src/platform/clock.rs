//! Waits for a time of day. The clock behind ordinary timers stands still while the machine sleeps.

pub use super::os::clock::reach;

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[tokio::test]
    async fn it_resolves_once_the_time_has_come_and_not_before() {
        let soon = SystemTime::now() + Duration::from_millis(30);
        reach(soon).await.unwrap();
        assert!(SystemTime::now() >= soon);
        reach(soon - Duration::from_hours(1)).await.unwrap();
    }
}
