//! Puts the sections of a description into the repository's template, or into a pull request that a
//! person has edited.
//!
//! Each section lies between two marks. Only what is between those is ever replaced.

use pulldown_cmark::{Event, Parser, Tag};

/// Where forges look for the template, in any case of letters.
pub const FOLDERS: [&str; 5] = [".forgejo/", ".gitea/", ".github/", "", "docs/"];
pub const FILE: &str = "pull_request_template.md";
const END: &str = "<!-- /multi-harness -->";

/// One part of a description.
pub struct Section {
    pub title: &'static str,
    /// The words by which a template's heading asks for it.
    pub topics: &'static [&'static str],
    /// Markdown. With none, the section is left out.
    pub text: String,
    /// Whether the items that it has had stay, since its writer may not know them all.
    pub is_added_to: bool,
}

impl Section {
    /// Returns the text that takes the place of `old`. A box that a person has ticked stays so.
    fn replacing(&self, old: &str) -> String {
        let old = Vec::from_iter(old.lines().filter(|line| line.starts_with("- ")));
        let is_same = |old: &str, new: &str| {
            old == new
                || ["- [x] ", "- [X] "].iter().any(|tick| old.replacen(tick, "- [ ] ", 1) == new)
        };
        let is_kept =
            |old: &&str| self.is_added_to && !self.text.lines().any(|new| is_same(old, new));
        let as_it_was = |new| old.iter().copied().find(|old| is_same(old, new)).unwrap_or(new);
        let kept = old.iter().copied().filter(is_kept);
        Vec::from_iter(kept.chain(self.text.lines().map(as_it_was))).join("\n")
    }
}

/// Returns `body` with these sections: in their old places, or else under a heading that asks for
/// them, or at the end.
pub fn fill(body: &str, sections: &[Section]) -> String {
    let mut body =
        without_front_matter(&body.trim_start_matches('\u{feff}').replace("\r\n", "\n")).to_owned();
    for section @ Section { title, topics, .. } in sections {
        let start = format!("<!-- multi-harness: {} -->", title.to_lowercase());
        let own_heading = format!("## {title}\n\n");
        let old = body.find(&start).and_then(|at| Some(at..at + body[at..].find(END)? + END.len()));
        let text = section.replacing(old.clone().map_or("", |old| &body[old]));
        let marked = |heading: &str| format!("{start}\n{heading}{text}\n{END}");
        match old {
            Some(old) if text.is_empty() => body.replace_range(old, ""),
            Some(old) => {
                let has_heading = body[old.clone()].contains(&own_heading);
                body.replace_range(old, &marked(if has_heading { &own_heading } else { "" }));
            }
            None if text.is_empty() => {}
            None => {
                let (at, heading) =
                    end_of_part(&body, topics).map_or((body.len(), &*own_heading), |at| (at, ""));
                body =
                    format!("{}\n\n{}\n\n{}", body[..at].trim_end(), marked(heading), &body[at..]);
            }
        }
    }
    body.trim().into()
}

/// Returns whether a line is one of the marks around a section.
pub fn is_mark(line: &str) -> bool {
    line == END || line.starts_with("<!-- multi-harness: ")
}

fn without_front_matter(body: &str) -> &str {
    body.strip_prefix("---\n")
        .and_then(|rest| rest.split_once("\n---\n"))
        .map_or(body, |(_, rest)| rest)
}

/// Returns where the text ends under the first of the template's own headings that names one of the
/// topics.
fn end_of_part(body: &str, topics: &[&str]) -> Option<usize> {
    let is_ours = |at: usize| body[..at].rfind("<!-- multi-harness: ") > body[..at].rfind(END);
    let headings = Parser::new(body)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let headings = Vec::from_iter(headings.map(|(_, range)| range));
    let asks = |heading: &str| {
        let heading = heading.to_lowercase();
        // Boxes to tick are the person's.
        !heading.contains("checklist")
            && !heading.contains("type of")
            && topics.iter().any(|topic| heading.contains(topic))
    };
    let at = headings
        .iter()
        .position(|heading| !is_ours(heading.start) && asks(&body[heading.clone()]))?;
    Some(match headings.get(at + 1).map(|next| next.start) {
        Some(next) if is_ours(next) => body[..next].rfind("<!-- multi-harness: ")?,
        next => next.unwrap_or(body.len()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sections(checks: &str, concerns: &str) -> [Section; 3] {
        let section = |title, topics, text: &str| Section {
            title,
            topics,
            text: text.into(),
            is_added_to: false,
        };
        [
            section("Concerns", &["risk"], concerns),
            section("Asked for", &["summary"], "Sign-in."),
            section("Checks", &["test"], checks),
        ]
    }

    fn shown(body: &str) -> String {
        Vec::from_iter(
            body.lines().filter(|line| !line.is_empty() && !line.contains("multi-harness")),
        )
        .join("|")
    }

    #[test]
    fn a_template_keeps_its_headings_and_a_person_their_edits() {
        let template = "\u{feff}---\r\nname: x\r\n---\r\n## Summary\r\n<!-- why? -->\r\n## Test \
                        checklist\r\n- [ ] a\r\n### How was it tested?\r\n";
        let first = fill(template, &sections("`make`", "A risk."));
        let start = "## Summary|<!-- why? -->|Sign-in.|## Test checklist";
        assert_eq!(
            shown(&first),
            format!("{start}|- [ ] a|### How was it tested?|`make`|## Concerns|A risk.")
        );
        assert_eq!(fill(&first, &sections("`make`", "A risk.")), first);

        let second = fill(&(first.replace("[ ]", "[x]") + "\nMine."), &sections("`make all`", ""));
        assert_eq!(
            shown(&second),
            format!("{start}|- [x] a|### How was it tested?|`make all`|Mine.")
        );
    }

    #[test]
    fn a_tick_stays_and_so_do_the_items_that_a_later_writer_does_not_know() {
        let update = |body: &str, text: &str, is_added_to| {
            fill(body, &[Section { title: "Left", topics: &[], text: text.into(), is_added_to }])
        };
        let ticked = update("", "- [ ] a\n- [ ] b", false).replace("[ ] b", "[x] b");
        assert_eq!(shown(&update(&ticked, "- [ ] b\n- [ ] c", false)), "## Left|- [x] b|- [ ] c");
        assert_eq!(update(&ticked, "", true), ticked);
        let added = update(&ticked, "- [ ] b\n- [ ] c", true);
        assert_eq!(shown(&added), "## Left|- [ ] a|- [x] b|- [ ] c");
    }

    #[test]
    fn with_no_template_each_section_has_its_own_heading() {
        assert_eq!(
            shown(&fill("", &sections("`make`", ""))),
            "## Asked for|Sign-in.|## Checks|`make`"
        );
    }
}
