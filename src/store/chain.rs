//! The hash that ties each line of a journal to all before it.
//!
//! A line ends in `,"chain":"HASH"}`. That is the SHA-256 of the hash before it, followed by the
//! line up to there. The first release writes no hash. Its lines are hashed whole, and so the next
//! line that has one vouches for them too.

use sha2::{Digest, Sha256};

use crate::text;

/// The hash before the first line.
pub const START: &str = "";
const OPENING: &[u8] = b",\"chain\":\"";
const CLOSING: &[u8] = b"\"}";
const DIGITS: usize = 64;

/// Splits a line into the bytes that its hash covers and the hash that it claims, if any.
pub fn split(line: &[u8]) -> (&[u8], Option<&str>) {
    let parts = || {
        let rest = line.strip_suffix(CLOSING)?;
        let (start, hash) = rest.split_at(rest.len().checked_sub(DIGITS)?);
        Some((start.strip_suffix(OPENING)?, Some(str::from_utf8(hash).ok()?)))
    };
    parts().unwrap_or((line, None))
}

/// Returns a line's hash, from the hash before it and the bytes that it covers.
pub fn next(before: &str, covered: &[u8]) -> String {
    text::hex(&Sha256::new().chain_update(before).chain_update(covered).finalize())
}

/// Ends a JSON object that lacks its closing brace.
pub fn close(line: &mut Vec<u8>, before: &str) {
    let hash = next(before, line);
    line.extend([OPENING, hash.as_bytes(), CLOSING].concat());
}
