//! The guard's verdict on a call, in words for the model and for `why`.

use sha2::{Digest, Sha256};

use crate::model::options::Rule;
use crate::text;

/// The start of an objection that the harness is to put to the person as a question. Any other
/// objection is a refusal.
pub const QUESTION: &str = "The multi-harness guard asks you: ";

const STRICT: &str = "strict-posture";
const REPORT_IT: &str = "Report this in your answer, and do not work around it.";

/// The guard's verdict on a call.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    /// The parser cannot read this command, so it passes.
    Unreadable(String),
    Refused {
        rule: Rule,
        subject: String,
        reason: String,
    },
    /// The worker may only read, and this call does more.
    BeyondAccess(String),
    /// The strict posture leaves it to the person.
    Doubted {
        subject: String,
        reason: &'static str,
        consent: Consent,
    },
    Undecided(String),
}

/// Where a person's consent to a doubted call stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consent {
    /// The task's message holds it.
    Given,
    /// The harness's own dialog will ask for it.
    ByDialog,
    /// The model has to ask for it.
    ByMessage,
}

/// Returns the line by which a task's message consents to this one call.
pub fn consent_line(subject: &str) -> String {
    format!("allow {}", text::hex(&Sha256::digest(subject)[..4]))
}

impl Verdict {
    /// Returns the rule, the subject and the result to record for `why`. An allowed call has none.
    pub fn for_the_record(&self) -> Option<(String, &str, String)> {
        Some(match self {
            Self::Allowed => return None,
            Self::Unreadable(command) => {
                ("unreadable-command".into(), command, "passed unchecked".into())
            }
            Self::Refused { rule, subject, reason } => {
                (rule.to_string(), subject, format!("refused: {reason}"))
            }
            Self::BeyondAccess(subject) => {
                ("read-only".into(), subject, "refused: this worker may only read".into())
            }
            Self::Doubted { subject, reason, consent } => {
                let outcome = match consent {
                    Consent::Given => "allowed by the task's message".into(),
                    Consent::ByDialog => "put to the person".into(),
                    Consent::ByMessage => {
                        format!("refused until a message says `{}`", consent_line(subject))
                    }
                };
                (STRICT.into(), subject, format!("{outcome}: {reason}"))
            }
            Self::Undecided(why) => {
                ("guard-unavailable".into(), "a tool call", format!("refused: {why}"))
            }
        })
    }

    /// Returns what the harness is told, or `None` if the call may run.
    pub fn objection(&self) -> Option<String> {
        let refused = |cause: String, advice: &str| {
            Some(format!("Refused by the multi-harness {cause}. {advice}"))
        };
        match self {
            Self::Allowed | Self::Unreadable(_) | Self::Doubted { consent: Consent::Given, .. } => {
                None
            }
            Self::Refused { rule, reason, .. } => {
                refused(format!("rule {rule}: {reason}"), way_forward(*rule))
            }
            Self::BeyondAccess(_) => {
                refused("rule read-only: this worker may only read".into(), REPORT_IT)
            }
            Self::Doubted { reason, consent: Consent::ByDialog, .. } => {
                Some(format!("{QUESTION}{reason}."))
            }
            Self::Doubted { subject, reason, consent: Consent::ByMessage } => {
                let advice = format!(
                    "If you need it, ask with `harness-ask`: quote the call, and say that an \
                     answer with the line `{}` lets exactly that call run. Do not work around it.",
                    consent_line(subject)
                );
                refused(format!("rule {STRICT}: {reason}"), &advice)
            }
            Self::Undecided(why) => {
                refused(format!("guard, which could not answer: {why}"), REPORT_IT)
            }
        }
    }
}

fn way_forward(rule: Rule) -> &'static str {
    match rule {
        Rule::Stall => "Nobody is there to end it, so run it in that way.",
        Rule::OthersWork => {
            "Undo your own changes by editing or deleting those files by name. If more must go, \
             ask with `harness-ask`."
        }
        Rule::OutsideWorktree => {
            "Work only in your own worktree, which has the same files at the same relative paths. \
             You may read the user's."
        }
        Rule::OthersProcess => {
            "End only what you started, with `kill` and its number, which `$!` holds right after \
             `COMMAND &`."
        }
        Rule::EditConflict => {
            "Leave that file alone, and say in your answer what it needs, or ask with \
             `harness-ask` for that worker to be closed."
        }
        Rule::ContractCommand => {
            "Do without it, and say in your answer what is left to run. Do not work around it."
        }
        Rule::Catastrophic => {
            "No setting allows this. If you meant something narrower, name it in full; else report \
             this in your answer."
        }
        Rule::GuardRemoval => {
            "Only a person may do that. Say in your answer what they should change, and why."
        }
        Rule::OutsideProjectDestruction
        | Rule::UnprovableDestruction
        | Rule::UnprovableExecution
        | Rule::SecretAccess
        | Rule::HistoryRewrite
        | Rule::MachineControl
        | Rule::PolicySurfaceWrite
        | Rule::ContractPath => REPORT_IT,
    }
}
