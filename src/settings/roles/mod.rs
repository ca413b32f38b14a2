//! Gathers the built-in roles, the user's and the project's. A file that is wrong costs only the
//! role that it names.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::project::{Project, markdown_in};
use super::role::{Role, name_in, spelling};
use super::{file, user_dir};
use crate::error::{Error, Kind, Result, nearest};
use crate::platform::env::Env;
use crate::text;

const BUILT_IN: [(&str, &str); 13] = [
    ("scout.md", include_str!("scout.md")),
    ("librarian.md", include_str!("librarian.md")),
    ("web-scout.md", include_str!("web-scout.md")),
    ("developer.md", include_str!("developer.md")),
    ("tester.md", include_str!("tester.md")),
    ("diff-summarizer.md", include_str!("diff-summarizer.md")),
    ("reviewer.md", include_str!("reviewer.md")),
    ("oracle.md", include_str!("oracle.md")),
    ("contrarian.md", include_str!("contrarian.md")),
    ("architect.md", include_str!("architect.md")),
    ("rush.md", include_str!("rush.md")),
    ("product.md", include_str!("product.md")),
    ("bug-hunter.md", include_str!("bug-hunter.md")),
];
/// The first release let a project use these names, so a project's role still gets them.
const OPEN_TO_PROJECTS: [&str; 6] =
    ["librarian", "web-scout", "diff-summarizer", "rush", "product", "bug-hunter"];
const MAX_LISTED_BYTES: usize = 300;

/// Every role, each name once.
#[derive(Default, Serialize, Deserialize)]
pub struct Roles {
    pub usable: Vec<Role>,
    pub broken: Vec<BrokenRole>,
}

/// A name whose file is wrong. Asking for it is that error, and never gives another role of the
/// name.
#[derive(Serialize, Deserialize)]
pub struct BrokenRole {
    pub name: String,
    pub error: Error,
}

impl Roles {
    /// Reads every role. The user's replace built-in ones of the same name, and a project's can
    /// only add.
    pub fn load(project: &Project, env: &Env) -> Result<Self> {
        let built_in = BUILT_IN.iter().map(|(name, text)| Role::parse(name.as_ref(), text));
        let mut roles = Self { usable: built_in.collect::<Result<_>>()?, broken: Vec::new() };
        for path in markdown_in(&user_dir(env).join("roles"))? {
            roles.put(&path, file::read_required(&path).and_then(|text| Role::parse(&path, &text)));
        }
        for (path, text) in &project.roles {
            roles.put(path, roles.require_free(path).and_then(|()| Role::parse(path, text)));
        }
        for (path, text) in &project.guidance {
            roles.guide(path, text);
        }
        Ok(roles)
    }

    /// Returns the role with this name, or why it cannot be used.
    pub fn get(&self, name: &str) -> Result<&Role> {
        let name = spelling(name);
        if let Some(broken) = self.broken_one(&name) {
            return Err(broken.error.clone());
        }
        self.usable.iter().find(|role| is_named(role, &name)).ok_or_else(|| self.no_such(&name))
    }

    fn broken_one(&self, name: &str) -> Option<&BrokenRole> {
        self.broken.iter().find(|broken| broken.name.eq_ignore_ascii_case(name))
    }

    fn put(&mut self, path: &Path, role: Result<Role>) {
        let name = name_in(path);
        self.usable.retain(|other| !is_named(other, &name));
        match role {
            Ok(role) => self.usable.push(role),
            Err(error) => self.broken.push(BrokenRole { name, error }),
        }
    }

    fn require_free(&self, path: &Path) -> Result<()> {
        let name = name_in(path);
        let yields =
            |role: &Role| role.path.is_none() && OPEN_TO_PROJECTS.contains(&role.name.as_str());
        if self.broken_one(&name).is_none()
            && self.usable.iter().all(|role| !is_named(role, &name) || yields(role))
        {
            return Ok(());
        }
        let hint = format!("rename it, or add to that role with guidance/{name}.md");
        Err(Kind::Refused.error(format!("{} would replace the role {name}", path.display()), hint))
    }

    fn guide(&mut self, path: &Path, text: &str) {
        let name = name_in(path);
        if let Some(role) = self.usable.iter_mut().find(|role| is_named(role, &name)) {
            role.instructions.extend(["\n\n", text.trim()]);
        } else if self.broken_one(&name).is_none() {
            let Error { message, hint, .. } = self.no_such(&name);
            self.put(path, Err(Kind::Config.error(format!("{}: {message}", path.display()), hint)));
        }
    }

    fn no_such(&self, name: &str) -> Error {
        let names: Vec<_> = self.usable.iter().map(|role| role.name.as_str()).collect();
        let hint = match nearest(name, names.iter().copied()) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("use one of {}", text::head(&names.join(", "), MAX_LISTED_BYTES)),
        };
        Kind::NotFound.error(format!("there is no role {name}"), hint)
    }
}

fn is_named(role: &Role, name: &str) -> bool {
    role.name.as_str().eq_ignore_ascii_case(name)
}
