//! The values that a command line works with, as far as they are known before it runs.

/// Stands for text that is only known at run time. No real argument can hold it.
pub const UNKNOWN: char = '\0';

/// Stands between the elements of an array.
pub const NEXT_ELEMENT: &str = "\x1f";

/// An argument, a variable, or what flows through a pipe.
#[derive(Clone, Debug, Default)]
pub struct Value {
    pub text: String,
    pub is_downloaded: bool,
    /// Whether it names processes that a search has found, and that may be anyone's.
    pub is_process_search: bool,
    /// Whether it is the input that the tool call began with, at which nobody types.
    pub is_keyboard: bool,
    /// The files whose content is in it.
    pub files: Vec<String>,
}

impl Value {
    /// Returns the value with exactly this text.
    pub fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Returns a value of which nothing is known.
    pub fn unknown() -> Self {
        Self::known(UNKNOWN)
    }

    /// Returns the stdin that a tool call begins with.
    pub fn keyboard() -> Self {
        Self { is_keyboard: true, ..Self::unknown() }
    }

    /// Appends another value, and takes on where that came from.
    pub fn push(&mut self, more: Self) {
        self.text += &more.text;
        self.is_downloaded |= more.is_downloaded;
        self.is_process_search |= more.is_process_search;
        self.files.extend(more.files);
    }

    /// Joins values with a separator.
    pub fn joined<'v>(values: impl IntoIterator<Item = &'v Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for value in values {
            joined.text.extend((!joined.text.is_empty()).then_some(separator));
            joined.push(value.clone());
        }
        joined
    }

    /// Returns a value from the same source with another text.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self.clone() }
    }

    /// Splits the value at white space.
    pub fn words(&self) -> Vec<Self> {
        self.text.split_whitespace().map(|word| self.with_text(word)).collect()
    }

    /// Splits an array into its elements.
    pub fn elements(&self) -> Vec<Self> {
        self.text.split(NEXT_ELEMENT).map(|element| self.with_text(element)).collect()
    }
}

/// A here-document: the text between the operator's line and the closing tag.
#[derive(Clone)]
pub struct HereDocument {
    pub text: String,
    /// Whether its tag is unquoted.
    pub expands: bool,
}
