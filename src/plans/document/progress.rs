//! Reads how far a file says that a step has come.

/// What a file says of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepMark {
    Open,
    Done,
    /// Optional, cancelled or put off.
    Skipped,
}

const DONE: &str = "done|complete|completed|finished|implemented|executed|merged|shipped|closed|\
                    resolved|erledigt|terminé|completado|completada|hecho|concluído|concluída|\
                    готово|выполнено|завершен|завершён|завершено|abgeschlossen|完成|已完成|完了|완료";
const SKIPPED: &str = "skipped|cancelled|canceled|deferred|dropped|future|future work|future step|\
                       future enhancement|out of scope|won't do|entfällt|annulé|cancelado|\
                       cancelada|отменено|отложено|已取消|暂缓|后续|将来実装|見送り|보류";
const LATER: &str = "deferred|postponed|optional|future|later|stretch|backlog|optionnel|opcional|\
                     futuro|futuras|опционально|отложено|可选|可選|后续|未来|任意|将来|선택|향후";
/// A status means the same after these, as "fully done" and "optional future work" do.
const QUALIFIERS: [&str; 4] = ["successfully ", "fully ", "already ", "optional "];
const NO_TASKS: &str = "nothing to do|keine aufgaben|aucune tâche|sin tareas|sem tarefas|нет \
                        задач|задач нет|无任务|没有任务|タスクなし|작업 없음";
const STATUS: &str = "status|statut|état|estado|статус|状态|狀態|状態|ステータス|상태";

impl StepMark {
    /// Reads a status, such as `completed` or `✅ DONE (May 3)`.
    pub fn of_status(status: &str) -> Self {
        let ends =
            ["(", "（", ",", ":", "/", "—", "–", " - ", " for ", " and ", " y ", " und ", " et "];
        let words =
            &status[..ends.iter().filter_map(|end| status.find(end)).min().unwrap_or(status.len())];
        let is_partial = words.contains('%') && !words.contains("100");
        let words = words.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        let words = QUALIFIERS.iter().find_map(|word| words.strip_prefix(word)).unwrap_or(&words);
        let is_in = |list: &str| list.split('|').any(|word| word == words);
        match () {
            () if is_in(DONE) && !is_partial => Self::Done,
            () if is_in(SKIPPED) => Self::Skipped,
            () => Self::Open,
        }
    }

    /// Reads a status that is set off from a heading's title: `[DONE]`, `(done)`, `— COMPLETE` or
    /// `✅ Done`.
    pub fn of_heading(heading: &str) -> Self {
        let heading = heading.trim();
        let in_brackets = heading
            .split(['[', '(', '（'])
            .skip(1)
            .filter_map(|rest| Some(rest.split_once([']', ')', '）'])?.0));
        let after_tick = heading.rsplit_once(is_tick).map(|(_, rest)| rest);
        // "Task 3 - Complete" may be a title. In capitals it is a status.
        let after_dash =
            [" - ", "—", "–"].into_iter().filter_map(|dash| Some(heading.rsplit_once(dash)?.1));
        let shouted = after_dash.filter(|rest| !rest.contains(char::is_lowercase));
        let is_struck = heading.starts_with("~~") || heading.ends_with("~~");
        let said = in_brackets
            .chain(after_tick)
            .chain(shouted)
            .map(Self::of_status)
            .find(|said| *said != Self::Open);
        said.unwrap_or(match () {
            () if heading.starts_with("[x]") || heading.starts_with("[X]") => Self::Done,
            () if is_struck && after_tick.is_none() => Self::Skipped,
            () => Self::Open,
        })
    }

    /// Reads a line such as `Status: done`.
    pub fn of_line(line: &str) -> Self {
        status_in(line).map_or(Self::Open, Self::of_status)
    }

    /// Returns `other` where this says nothing.
    pub fn or(self, other: Self) -> Self {
        if self == Self::Open { other } else { self }
    }
}

/// Returns what follows `Status:`.
pub fn status_in(line: &str) -> Option<&str> {
    let (key, status) = line.split_once([':', '：'])?;
    names_status(key).then_some(status)
}

/// Returns whether these words are a name for a status, as a column's heading may be.
pub fn names_status(words: &str) -> bool {
    let words = words.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    STATUS.split('|').any(|word| word == words)
}

/// Returns whether any word of a status, before a "not", means done, which is too little to leave a
/// step out.
pub fn speaks_of_done(status: &str) -> bool {
    let mut words = status
        .split(|c: char| !c.is_alphabetic())
        .take_while(|word| !word.eq_ignore_ascii_case("not"));
    words.any(|word| StepMark::of_status(word) == StepMark::Done)
}

/// Returns whether a title or a remark in it starts with a word for work that can wait, which is
/// too little to skip a step.
pub fn speaks_of_later(title: &str) -> bool {
    title.split(['(', '（', '[', '—', '/']).any(|piece| {
        let piece = piece.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        let is_whole = |word: &str, rest: &str| {
            word.starts_with(|c: char| c > '\u{3000}')
                || !rest.starts_with(|c: char| c.is_alphabetic() || c == '-')
        };
        LATER
            .split('|')
            .any(|word| piece.strip_prefix(word).is_some_and(|rest| is_whole(word, rest)))
    })
}

/// Returns whether a line's first clause is such a one as "No setup tasks are needed".
pub fn denies_tasks(line: &str) -> bool {
    let mut clauses = line
        .trim_start_matches(|c: char| !c.is_alphabetic())
        .split(|c| ".,;()（）。，—–".contains(c));
    let clause = clauses
        .next()
        .and_then(|clause| clause.split(" - ").next())
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let is_closing = |word: &str| {
        ["are", "needed", "required", "here", "for", "in", "this", "phase"].contains(&word)
    };
    let words: Vec<_> =
        clause.split_whitespace().rev().skip_while(|word| is_closing(word)).collect();
    matches!(words[..], ["tasks", .., "no"] if words.len() <= 4)
        || NO_TASKS.split('|').any(|phrase| phrase == clause)
}

/// Returns whether a heading calls all that is under it done, as `Phase 1 (done)` and `Completed`
/// do. A tick may only decorate.
pub fn closes_section(heading: &str) -> bool {
    StepMark::of_heading(heading).or(StepMark::of_status(heading)) == StepMark::Done
}

/// Returns whether a character is a check mark.
pub fn is_tick(c: char) -> bool {
    "✅✓✔☑".contains(c)
}

/// Returns whether a heading starts with an emoji that tells nothing of progress.
pub fn is_decorated(heading: &str) -> bool {
    heading.starts_with(|c: char| {
        c >= '\u{2600}' && !c.is_alphanumeric() && !is_tick(c) && !"🚧🔄⬜🔲☐❌🟡🔴🔜".contains(c)
    })
}
