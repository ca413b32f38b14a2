//! Picks the harness for a role.

use super::caller::Caller;
use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::settings::role::Role;
use crate::store::Worker;

const MAKERS: [(&str, &str); 4] =
    [("claude", "anthropic"), ("gpt", "openai"), ("gemini", "google"), ("grok", "xai")];

/// Returns the vendor of a worker's model. For a harness that serves any vendor's, the model's name
/// tells, if it is known.
fn vendor(harness: Harness, model: Option<&str>) -> Option<&'static str> {
    let by_model = || {
        MAKERS
            .iter()
            .find(|(family, _)| model.is_some_and(|model| model.contains(family)))
            .map(|(_, maker)| *maker)
    };
    harness.capabilities().vendor.or_else(by_model)
}

/// Chooses a role's harness, and returns it with the reason. A second opinion is on the work of
/// `author`, or else on the parent's.
pub fn choose(
    role: &Role,
    author: Option<&Worker>,
    caller: &Caller,
    is_installed: impl Fn(Harness) -> bool,
    model_of: impl Fn(Harness) -> Option<String>,
) -> Result<(Harness, String)> {
    let listed = if role.front.harnesses.is_empty() {
        Harness::all().collect()
    } else {
        role.front.harnesses.clone()
    };
    let installed: Vec<_> =
        listed.iter().copied().filter(|harness| is_installed(*harness)).collect();
    let Some(&first) = installed.first() else {
        let names: Vec<_> = listed.iter().map(|harness| harness.name()).collect();
        let message = format!(
            "none of the harnesses for the role {} is installed: {}",
            role.name,
            names.join(", ")
        );
        return Err(Kind::NotInstalled.error(message, "install one, or name another harness"));
    };
    let first_opinion = match author {
        Some(author) => Some((Harness::of(&author.spec)?, author.spec.model.clone(), "author")),
        None => {
            caller.parent.as_ref().map(|(harness, about)| (*harness, about.model.clone(), "parent"))
        }
    };
    let Some((parent, model, whose)) = first_opinion.filter(|_| role.front.other_vendor) else {
        return Ok((first, "the first of its harnesses that is installed".into()));
    };
    let parents_vendor = vendor(parent, model.as_deref());
    let others = || {
        installed
            .iter()
            .filter(|harness| **harness != parent)
            .map(|harness| (*harness, vendor(*harness, model_of(*harness).as_deref())))
    };
    let known_to_differ =
        others().find_map(|(harness, own)| Some((harness, own.filter(|_| own != parents_vendor)?)));
    Ok(match (known_to_differ, others().find(|(_, own)| own.is_none())) {
        (Some((harness, own)), _) => (
            harness,
            format!(
                "its vendor is {own}, and the {whose}'s is {}",
                parents_vendor.unwrap_or("unknown")
            ),
        ),
        (None, Some((harness, _))) => (
            harness,
            format!(
                "no other vendor is known to be installed, and it is not the {whose}'s harness"
            ),
        ),
        (None, None) => (first, "no other vendor is installed".into()),
    })
}
