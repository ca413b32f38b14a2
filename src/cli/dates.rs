//! Shows and reads times in the person's time zone.

use std::time::SystemTime;

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// `Jan 2 07:05`, or `2026-12-31` if that is about a year ago or more.
pub fn short(time: SystemTime) -> String {
    let is_old = time.elapsed().is_ok_and(|age| age.as_secs() > 300 * 24 * 3600);
    local(time).strftime(if is_old { "%F" } else { "%b %-d %H:%M" }).to_string()
}

/// `2027-01-01 22:10 to 2027-01-02 07:05 CET`.
pub fn range(from: SystemTime, to: SystemTime) -> String {
    format!("{} to {}", local(from).strftime("%F %H:%M"), local(to).strftime("%F %H:%M %Z"))
}

fn local(time: SystemTime) -> ZonedDateTime {
    Timestamp::try_from(time).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

/// Reads a moment in the past: how long ago it was, a time of day, or a date.
pub fn parse_past(text: &str) -> Result<SystemTime, String> {
    past(text, &ZonedDateTime::now()).and_then(|time| time.try_into().ok()).ok_or_else(|| {
        "use a duration such as 12h, a time such as 18:00, or a date such as 2027-01-31 or \
         \"2027-01-31 18:00\""
            .into()
    })
}

fn past(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let in_zone = |time: DateTime| time.to_zoned_datetime(now.time_zone().clone()).ok();
    if let Ok(ago) = humantime::parse_duration(text) {
        return now.timestamp().checked_sub(ago).ok();
    }
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    if let Ok(date) = text.parse() {
        return in_zone(date).map(|time| time.timestamp());
    }
    // A bare number would be read as an hour, and may as well be days with the unit forgotten.
    let time: Time = text.parse().ok().filter(|_| text.contains(':'))?;
    let day = if time <= now.time() { now.date() } else { now.date().yesterday().ok()? };
    in_zone(day.to_datetime(time)).map(|time| time.timestamp())
}

#[test]
fn a_time_of_day_is_the_last_one_that_has_passed_in_the_persons_zone() {
    let zone = TimeZone::fixed(jiff::tz::offset(2));
    let now = "2027-01-02T06:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
    for (text, meant) in [
        ("12h", Some("2027-01-01T18:00:00Z")),
        ("18:00", Some("2027-01-01T16:00:00Z")),
        ("07:30", Some("2027-01-02T05:30:00Z")),
        ("2027-01-01", Some("2026-12-31T22:00:00Z")),
        ("2027-01-01 18:00", Some("2027-01-01T16:00:00Z")),
        ("2027-01-01T18:00:00Z", Some("2027-01-01T18:00:00Z")),
        ("12", None),
        ("last night", None),
    ] {
        assert_eq!(past(text, &now).map(|time| time.to_string()).as_deref(), meant, "{text}");
    }
}
