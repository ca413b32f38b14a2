//! Reads a terminal's input on its way to the harness: tells a person's keys from the terminal's
//! own replies, and drops Ctrl-Z, after which a harness would wait for a shell that is not there.

const ESC: u8 = 0x1b;
const CTRL_Z: u8 = 0x1a;

/// What kind of sequence the next byte belongs to.
#[derive(Clone, Copy, Default, PartialEq)]
enum ParserState {
    #[default]
    Nothing,
    Escape,
    Csi,
    /// An OSC, DCS or APC string, which only a terminal sends.
    Reply,
    ReplyEscape,
}

/// Remembers where in a sequence the last read ended.
#[derive(Default)]
pub struct InputFilter {
    within: ParserState,
    /// The parameters of the control sequence being read.
    parameters: Vec<u8>,
    pasting: bool,
}

/// One read, as it is passed on.
pub struct Filtered {
    pub bytes: Vec<u8>,
    pub person_typed: bool,
}

impl InputFilter {
    /// Filters one read. Nothing is held back for the next read, since a lone Esc must arrive at
    /// once.
    pub fn filter(&mut self, read: &[u8]) -> Filtered {
        let mut out = Filtered { bytes: Vec::with_capacity(read.len()), person_typed: false };
        for &byte in read {
            out.bytes.push(byte);
            self.within = match (self.within, byte) {
                (ParserState::Reply, 0x07) | (ParserState::ReplyEscape, b'\\') => {
                    ParserState::Nothing
                }
                (ParserState::Reply, ESC) => ParserState::ReplyEscape,
                (ParserState::Reply, 0x20..) => ParserState::Reply,
                (ParserState::Escape | ParserState::ReplyEscape, b'[') => {
                    self.parameters.clear();
                    ParserState::Csi
                }
                (ParserState::Escape, b']' | b'P' | b'_') if !self.pasting => ParserState::Reply,
                (ParserState::Csi, 0x20..0x40) if self.parameters.len() < 256 => {
                    self.parameters.push(byte);
                    ParserState::Csi
                }
                (ParserState::Csi, 0x40..0x7f) => {
                    self.end_sequence(byte, &mut out);
                    ParserState::Nothing
                }
                (_, ESC) => ParserState::Escape,
                (_, CTRL_Z) if !self.pasting => {
                    out.bytes.pop();
                    ParserState::Nothing
                }
                _ => {
                    out.person_typed = true;
                    ParserState::Nothing
                }
            };
        }
        if self.within == ParserState::Escape {
            out.person_typed |= read == [ESC];
        }
        out
    }

    fn end_sequence(&mut self, last: u8, out: &mut Filtered) {
        match (self.parameters.as_slice(), last) {
            (b"200" | b"201", b'~') => {
                self.pasting = self.parameters == b"200";
                out.person_typed = true;
            }
            // Ctrl-Z under the kitty protocol, and under xterm's modifyOtherKeys.
            (b"122;5" | b"122;5:1", b'u') | (b"27;5;122", b'~') if !self.pasting => {
                if let Some(start) = out.bytes.len().checked_sub(self.parameters.len() + 3) {
                    out.bytes.truncate(start);
                }
            }
            ([], b'I' | b'O')
            | ([b'<' | b'?' | b'>' | b'=', ..], _)
            | (_, b'R' | b't' | b'n' | b'y') => {}
            _ => out.person_typed = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REPLIES: [&str; 8] = [
        "\x1b[I",
        "\x1b[<0;12;7M",
        "\x1b[?62;4c",
        "\x1b[12;40R",
        "\x1b[?2026;2$y",
        "\x1b[?1u",
        "\x1b]11;rgb:0000/0000/0000\x07",
        "\x1bP>|tmux 3.6a\x1b\\",
    ];

    #[test]
    fn keys_are_a_persons() {
        for key in ["a", "é", "\r", "\x1b", "\x1b[A", "\x1b[97;5u", "\x1bb", "\x1b[200~x\x1b[201~"]
        {
            let filtered = InputFilter::default().filter(key.as_bytes());
            assert!(filtered.person_typed && filtered.bytes == key.as_bytes(), "{key:?}");
        }
    }

    #[test]
    fn ctrl_z_is_dropped_in_every_encoding_but_not_from_a_paste() {
        assert_eq!(InputFilter::default().filter(b"a\x1a\x1b[122;5u\x1b[27;5;122~b").bytes, b"ab");
        let paste = b"\x1b[200~\x1a\x1b[201~";
        assert_eq!(InputFilter::default().filter(paste).bytes, paste);
    }

    proptest! {
        #![proptest_config(crate::platform::testing::seeded(1000))]

        #[test]
        fn replies_are_nobodys_wherever_a_read_ends(
            replies in prop::collection::vec(prop::sample::select(&REPLIES[..]), 1..6),
            size in 2..20_usize,
        ) {
            let mut filter = InputFilter::default();
            for read in replies.concat().as_bytes().chunks(size) {
                prop_assert!(!filter.filter(read).person_typed);
            }
        }

        #[test]
        fn all_else_passes_unchanged(
            reads in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..40), 1..6)
        ) {
            let mut filter = InputFilter::default();
            for mut read in reads {
                read.retain(|byte| *byte != CTRL_Z);
                prop_assert_eq!(filter.filter(&read).bytes, read);
            }
        }
    }
}
