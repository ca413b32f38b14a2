//! Named points at which a test can pause, fail or kill the real process. Release builds have none.

use std::io;

/// Reports to the socket in `MULTI_HARNESS_TEST_POINTS`, if a test listens there, and obeys the
/// reply.
#[cfg(debug_assertions)]
pub fn point(name: &str) -> io::Result<()> {
    use std::io::{Read, Write};

    /// `ERROR_DISK_FULL`, or `ENOSPC`.
    const DISK_FULL: i32 = if cfg!(windows) { 112 } else { 28 };

    let address = std::env::var_os("MULTI_HARNESS_TEST_POINTS");
    let Some(Ok(mut test)) =
        address.map(|address| super::socket::connect_blocking(address.as_ref()))
    else {
        return Ok(());
    };
    let mut reply = String::new();
    let answered = writeln!(test, "{name} {}", std::process::id())
        .and_then(|()| test.read_to_string(&mut reply));
    if answered.is_ok() && reply == "fail" {
        Err(io::Error::from_raw_os_error(DISK_FULL))
    } else {
        Ok(())
    }
}

/// Does nothing, in a release build.
#[cfg(not(debug_assertions))]
pub fn point(_name: &str) -> io::Result<()> {
    Ok(())
}

/// Marks a point at which a test can pause the process, but not make it fail.
pub fn pause(name: &str) {
    drop(point(name));
}

/// Returns the configuration for a property test with a fixed seed.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// Returns the variable `MULTI_HARNESS_TEST_NAME`. Release builds heed none.
pub fn variable(name: &str) -> Option<std::ffi::OsString> {
    cfg!(debug_assertions).then(|| std::env::var_os(format!("MULTI_HARNESS_TEST_{name}")))?
}
