//! Reads how a heading or a line is numbered: `Task 3`, `Phase B`, `2.1`, `第一步`.

/// A way of numbering, from the surest sign of a step to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LabelKind {
    Task,
    Phase,
    /// `1.`
    Number,
    /// Another word for a share of the work, such as `Milestone 1`.
    Group,
    /// `1)`, `1.2` or `A.`
    Other,
}

/// Every kind, in that order.
pub const KINDS: [LabelKind; 5] =
    [LabelKind::Task, LabelKind::Phase, LabelKind::Number, LabelKind::Group, LabelKind::Other];

const WORDS: [(LabelKind, &str); 3] = [
    (
        LabelKind::Task,
        "task|step|iteration|aufgabe|schritt|tâche|étape|tarea|paso|tarefa|passo|задача|шаг|\
         завдання|крок|任务|任務|步骤|步驟|步|タスク|ステップ|手順|작업|태스크|zadanie|krok|úkol|stap|taak|passaggio|\
         görev|adım|langkah|bước|الخطوة|المهمة",
    ),
    (
        LabelKind::Phase,
        "phase|fase|etapa|фаза|этап|етап|阶段|階段|フェーズ|段階|단계|etap|faza|fáze|aşama|faz|tahap|giai đoạn|\
         المرحلة|مرحله|فاز|שלב",
    ),
    (
        LabelKind::Group,
        "milestone|stage|part|sprint|week|day|user story|story|epic|wave|batch|slice|chunk|unit|\
         block|group|round|pilot|month|workstream|track|commit|checkpoint|initiative|session|\
         priority|change|fix|bug|issue|feature|item|pr|us|wp|m|t|meilenstein|arbeitspaket|woche|\
         jalon|hito|semana|周|週|주차|里程碑|マイルストーン|마일스톤",
    ),
];
/// The length in bytes of the longest word that can label a step.
const LONGEST_WORD: usize = 20;
const NUMERALS: [&str; 3] = [
    "one|two|three|four|five|six|seven|eight|nine|ten",
    "i|ii|iii|iv|v|vi|vii|viii|ix|x",
    "一|二|三|四|五|六|七|八|九|十",
];

/// The start of a text that numbers it.
#[derive(Clone, Debug)]
pub struct Label {
    pub kind: LabelKind,
    /// Its word, such as `task`, in lower case. It is empty for a bare number.
    pub word: &'static str,
    /// Such as `3`, `3.1` or `3b`. A letter or a numeral is given as its number, and `Task:` has
    /// none.
    pub number: String,
    /// The words after it.
    pub title: String,
    /// It stands for several, as `Phase 3–7` does.
    pub is_range: bool,
    /// No punctuation sets the title off, as in `Phase 3 tickets`.
    pub runs_on: bool,
}

impl Label {
    /// Reads the label that a text starts with, after any emoji or status in brackets.
    pub fn of(text: &str) -> Option<Self> {
        let read = |text: &str| {
            let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
            task_id(text)
                .or_else(|| word_first(text))
                .or_else(|| word_last(text))
                .or_else(|| bare(text))
        };
        let label =
            read(text).or_else(|| read(text.trim_start().strip_prefix('[')?.split_once(']')?.1))?;
        // In "4. Phase 1: Setup" the first number is only that of a chapter.
        let names_phase = label.word.is_empty() && label.title.contains([':', '：']);
        Some(
            names_phase
                .then(|| read(&label.title))
                .flatten()
                .filter(|inner| inner.kind == LabelKind::Phase)
                .unwrap_or(label),
        )
    }

    fn new(kind: LabelKind, word: &'static str, number: &str, rest: &str) -> Self {
        let runs_on =
            !number.ends_with('.') && rest.trim_start().starts_with(char::is_alphanumeric);
        let number = number.trim_end_matches('.');
        let unpadded =
            number.strip_prefix('0').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let is_range = rest
            .strip_prefix(['-', '–'])
            .is_some_and(|last| last.starts_with(|c: char| c.is_ascii_digit()));
        // The rest of `1-2` is no part of the title.
        let after_range = rest
            .trim_start_matches(|c: char| is_range && (c.is_ascii_digit() || "-–.".contains(c)));
        let rest = if after_range.starts_with(char::is_alphabetic) { rest } else { after_range };
        Self {
            kind,
            word,
            number: unpadded.unwrap_or(number).into(),
            title: title(rest),
            is_range,
            runs_on,
        }
    }

    /// Returns the 3 of `3`, `3.1` and `3b`.
    pub fn ordinal(&self) -> Option<u32> {
        self.number.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    /// Returns the `3` of `3a` or `3.1`, which begin a division of it.
    pub fn first_part_of(&self) -> Option<&str> {
        self.number.strip_suffix(['a', 'A']).or_else(|| self.number.strip_suffix(".1"))
    }

    /// Returns whether a document may number its chapters so.
    pub fn suits_a_chapter(&self) -> bool {
        matches!(self.word, "" | "part")
    }

    /// Returns what two labels of the same thing share.
    pub fn key(&self) -> (&'static str, &str) {
        (self.word, &self.number)
    }
}

/// Reads `T001` or `T-001`.
fn task_id(text: &str) -> Option<Label> {
    let (number, rest) = digits(text.strip_prefix('T')?.trim_start_matches('-'))
        .filter(|(number, _)| number.len() >= 3)?;
    Some(Label::new(LabelKind::Task, "t", number, rest))
}

fn words() -> impl Iterator<Item = (LabelKind, &'static str)> {
    WORDS.into_iter().flat_map(|(kind, words)| words.split('|').map(move |word| (kind, word)))
}

/// Reads `Task 1`, `Step-2`, `Phase B`, `阶段一` or `Task:`.
fn word_first(text: &str) -> Option<Label> {
    let start = text[..text.floor_char_boundary(LONGEST_WORD)].to_lowercase();
    words().filter(|(_, word)| start.starts_with(word)).find_map(|(kind, word)| {
        let after_word = text.get(word.len()..)?;
        let spaced =
            after_word.trim_start_matches(|c: char| c.is_whitespace() || "#-_".contains(c));
        if let Some((number, rest)) = digits(spaced) {
            return Some(Label::new(kind, word, number, rest));
        }
        let is_whole_word =
            spaced.len() < after_word.len() || !spaced.starts_with(|c: char| c.is_ascii());
        match numeral(spaced).filter(|_| is_whole_word && word.len() > 2) {
            Some((number, rest)) => {
                Some(Label::new(kind, word, &number, rest.trim_start_matches('.')))
            }
            None => after_word
                .strip_prefix(':')
                .filter(|_| word == "task")
                .map(|rest| Label::new(kind, word, "", rest)),
        }
    })
}

/// Reads `第一阶段` or `1단계`.
fn word_last(text: &str) -> Option<Label> {
    let text = text.trim_start_matches(['第', ' ']);
    let (number, rest) =
        digits(text).map(|(number, rest)| (number.into(), rest)).or_else(|| han_numeral(text))?;
    let rest = rest.trim_start_matches(|c: char| c == ' ' && !number.contains('.'));
    let is_han_or_hangul = |word: &str| word.starts_with(|c: char| c > '\u{3000}');
    let found = words().filter(|(_, word)| is_han_or_hangul(word));
    let (kind, word, rest) =
        found.filter_map(|(kind, word)| Some((kind, word, rest.strip_prefix(word)?))).next()?;
    (!number.ends_with('.') && !rest.starts_with(char::is_alphabetic))
        .then(|| Label::new(kind, word, &number, rest))
}

/// Reads `1.`, `1)`, `1.2`, `A.` or `一、`.
fn bare(text: &str) -> Option<Label> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = &text[..text.len() - after_digits.len()];
    let after_dot = after_digits
        .strip_prefix('.')
        .filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    match (digits(text), after_dot) {
        (Some(_), Some(rest)) => Some(Label::new(LabelKind::Number, "", number, rest)),
        (Some((whole, rest)), None) => {
            let rest = rest.trim_start_matches(['\u{fe0f}', '\u{20e3}']);
            let is_set_off = whole.contains('.')
                || rest.trim_start().starts_with([')', ':', '：', '、', '–', '—']);
            let is_keycap = after_digits.starts_with(['\u{fe0f}', '\u{20e3}']);
            (number.len() <= 2 && (is_set_off || is_keycap || rest.starts_with(" - ")))
                .then(|| Label::new(LabelKind::Other, "", whole, rest))
        }
        (None, _) => {
            let (number, rest) = numeral(text)?;
            let rest = rest.strip_prefix(". ").or_else(|| rest.strip_prefix([')', '、']))?;
            Some(Label::new(LabelKind::Other, "", &number, rest))
        }
    }
}

/// Splits off `3`, `3.1` or `3b`.
fn digits(text: &str) -> Option<(&str, &str)> {
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(text.len());
    text.starts_with(|c: char| c.is_ascii_digit()).then(|| text.split_at(length))
}

/// Splits off `two`, `IV`, `B` or `B2`, if punctuation or the end follows.
fn numeral(text: &str) -> Option<(String, &str)> {
    let (word, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len()));
    let position =
        |list: &str| list.split('|').position(|numeral| numeral.eq_ignore_ascii_case(word));
    let number = match (NUMERALS.into_iter().find_map(position), word.as_bytes()) {
        (Some(at), _) => (at + 1).to_string(),
        (None, [letter @ b'A'..=b'Z']) => (letter - b'A' + 1).to_string(),
        (None, [letter @ b'A'..=b'Z', more @ ..]) if more.iter().all(u8::is_ascii_digit) => {
            format!("{}.{}", letter - b'A' + 1, &word[1..])
        }
        // The 一 of 一覧 begins a word.
        _ => return han_numeral(text).filter(|(_, rest)| !rest.starts_with(char::is_alphabetic)),
    };
    let is_word_of_title =
        rest.trim_start().starts_with(char::is_alphanumeric) || rest.starts_with(['-', '/']);
    (!is_word_of_title).then_some((number, rest))
}

fn han_numeral(text: &str) -> Option<(String, &str)> {
    let digit = |text: &str| {
        NUMERALS[2].split('|').position(|numeral| text.starts_with(numeral)).map(|at| at + 1)
    };
    let (first, rest) = (digit(text)?, &text['一'.len_utf8()..]);
    Some(match digit(rest).filter(|_| first == 10) {
        Some(second) => ((first + second).to_string(), &rest['一'.len_utf8()..]),
        None => (first.to_string(), rest),
    })
}

/// Returns the words after a label, without the punctuation that sets them off.
pub fn title(after_label: &str) -> String {
    let words = after_label.replace("[P]", "");
    let words = words.trim_start_matches(|c: char| c.is_whitespace() || ":)–—：、".contains(c));
    words.strip_prefix("- ").unwrap_or(words).trim().into()
}

/// Returns a box's or a file's title without a leading `Task 1` or `T001`.
pub fn without_task_label(text: &str) -> String {
    let is_task = |label: &Label| label.kind == LabelKind::Task && !label.number.is_empty();
    let label = Label::of(text).filter(is_task).filter(|_| text.starts_with(char::is_alphanumeric));
    Some(label.map_or_else(|| title(text), |label| label.title))
        .filter(|title| !title.is_empty())
        .unwrap_or(text.into())
}
