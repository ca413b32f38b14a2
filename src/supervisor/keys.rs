//! The bytes for keys that are named as in tmux. A word that names no key is typed as it is.

/// Returns the bytes that a terminal sends for a key.
pub fn encode(key: &str, application_cursor: bool) -> String {
    named(key, application_cursor).unwrap_or_else(|| key.to_owned())
}

fn named(key: &str, application_cursor: bool) -> Option<String> {
    if let Some(rest) = key.strip_prefix("M-") {
        let single = (rest.chars().count() == 1).then(|| rest.to_owned());
        return Some(format!("\x1b{}", single.or_else(|| named(rest, application_cursor))?));
    }
    if let Some([letter @ b'@'..=b'z']) = key.strip_prefix("C-").map(str::as_bytes) {
        return Some(char::from(letter & 0x1f).into());
    }
    let cursor = |last| format!("\x1b{}{last}", if application_cursor { 'O' } else { '[' });
    let tilde = |number| format!("\x1b[{number}~");
    Some(match key.to_ascii_lowercase().as_str() {
        "enter" => "\r".into(),
        "escape" => "\x1b".into(),
        "tab" => "\t".into(),
        "btab" => "\x1b[Z".into(),
        "space" => " ".into(),
        "bspace" => "\x7f".into(),
        "up" => cursor('A'),
        "down" => cursor('B'),
        "right" => cursor('C'),
        "left" => cursor('D'),
        "home" => cursor('H'),
        "end" => cursor('F'),
        "ic" | "insert" => tilde(2),
        "dc" | "delete" => tilde(3),
        "ppage" | "pageup" | "pgup" => tilde(5),
        "npage" | "pagedown" | "pgdn" => tilde(6),
        other => match other.strip_prefix('f')?.parse::<u8>().ok()? {
            number @ 1..=4 => format!("\x1bO{}", char::from(b'O' + number)),
            number @ 5..=12 => tilde([15, 17, 18, 19, 20, 21, 23, 24][usize::from(number - 5)]),
            _ => return None,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::encode;

    #[test]
    fn names_become_bytes_and_other_words_stay() {
        let cases = [
            ("Enter", "\r"),
            ("C-c", "\x03"),
            ("M-x", "\x1bx"),
            ("F1", "\x1bOP"),
            ("F12", "\x1b[24~"),
        ];
        for (key, bytes) in
            cases.into_iter().chain([("Up", "\x1b[A"), ("fine", "fine"), ("M-word", "M-word")])
        {
            assert_eq!(encode(key, false), bytes);
        }
        assert_eq!(encode("Up", true), "\x1bOA");
    }
}
