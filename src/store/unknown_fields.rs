//! Keeps what a later build has put into a worker's state, when this build writes the next one.

use serde_json::Value;

/// The fields that identify an object. If one of them changes, the object's unknown fields are not
/// kept.
const IDENTITY: [&str; 4] = ["number", "phase", "supervisor_pid", "kind"];

/// Adds to `next` what `written` has and `understood` lacks. `understood` is `written` as this
/// build reads it.
pub fn carry_over(written: &Value, understood: &Value, next: &mut Value) {
    if next == understood {
        return next.clone_from(written);
    }
    match (written, understood, next) {
        (Value::Object(_), _, next) if !is_same_object(understood, next) => {}
        (Value::Object(written), Value::Object(understood), Value::Object(next)) => {
            for (key, value) in written {
                match (understood.get(key), next.get_mut(key)) {
                    (Some(known), Some(changed)) => carry_over(value, known, changed),
                    (None, None) => _ = next.insert(key.clone(), value.clone()),
                    _ => {}
                }
            }
        }
        (Value::Array(written), Value::Array(understood), Value::Array(next)) => {
            for (written, understood) in written.iter().zip(understood) {
                if let Some(changed) = next.iter_mut().find(|item| is_same_object(understood, item))
                {
                    carry_over(written, understood, changed);
                }
            }
        }
        _ => {}
    }
}

fn is_same_object(a: &Value, b: &Value) -> bool {
    a.is_object() && b.is_object() && IDENTITY.iter().all(|key| a[key] == b[key])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn unknown_fields_and_values_stay_with_what_they_describe() {
        let written = json!({
            "tasks": 2, "plan": "auth", "last_outcome": "postponed",
            "process": {"phase": "live", "host": "pod"},
            "open": [{"number": 1, "schema": "a"}, {"number": 2, "schema": "b", "overdue": false}],
        });
        let understood = json!({
            "tasks": 2, "last_outcome": "unknown",
            "process": {"phase": "live"},
            "open": [{"number": 1}, {"number": 2, "overdue": false}],
        });
        let mut next = json!({
            "tasks": 3, "last_outcome": "unknown",
            "process": {"phase": "down"},
            "open": [{"number": 2, "overdue": true}, {"number": 3}],
        });
        super::carry_over(&written, &understood, &mut next);
        let kept = json!({
            "tasks": 3, "last_outcome": "postponed", "plan": "auth",
            "process": {"phase": "down"},
            "open": [{"number": 2, "overdue": true, "schema": "b"}, {"number": 3}],
        });
        assert_eq!(next, kept);
    }
}
