//! A role: Markdown for the system prompt, under front matter that holds defaults.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::options::{HasOptions, OptionSet, Place, Terms, WithOptions, WorkerOptions};
use super::project::{Project, markdown_in};
use super::{file, user_dir};
use crate::adapters::Harness;
use crate::error::{Kind, Result, nearest};
use crate::model::ids::Name;
use crate::platform::env::Env;

const BUILT_IN: [(&str, &str); 7] = [
    ("scout.md", include_str!("roles/scout.md")),
    ("developer.md", include_str!("roles/developer.md")),
    ("tester.md", include_str!("roles/tester.md")),
    ("reviewer.md", include_str!("roles/reviewer.md")),
    ("oracle.md", include_str!("roles/oracle.md")),
    ("contrarian.md", include_str!("roles/contrarian.md")),
    ("architect.md", include_str!("roles/architect.md")),
];

/// What a role's front matter holds beside options.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FrontMatter {
    pub description: String,
    /// In order of preference. Empty is any that is installed.
    pub harnesses: Vec<Harness>,
    /// Prefer a vendor other than the parent's.
    pub other_vendor: bool,
    /// For `lead`, not for a worker.
    pub parent: bool,
    pub contract: Terms,
}

impl HasOptions for FrontMatter {
    const PLACE: Place = Place::Role;
}

/// Instructions and defaults under one name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Role {
    pub name: Name,
    /// `None` for one that is built in.
    pub path: Option<PathBuf>,
    #[serde(flatten)]
    pub front: FrontMatter,
    #[serde(flatten, serialize_with = "role_keys_only")]
    pub options: WorkerOptions,
    pub instructions: String,
}

fn role_keys_only<S: Serializer>(options: &WorkerOptions, serializer: S) -> Result<S::Ok, S::Error> {
    let all = serde_json::json!(options);
    let offered =
        WorkerOptions::DECLARED.iter().filter_map(|option| Some((option.name_in(Place::Role)?, &all[option.key])));
    serializer.collect_map(offered)
}

fn name_of(path: &Path) -> Result<Name> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.parse().map_err(|error: crate::error::Error| {
        Kind::Config.error(format!("{}: {}", path.display(), error.message), error.hint)
    })
}

impl Role {
    fn parse(path: &Path, text: &str) -> Result<Self> {
        let lines: Vec<&str> = text.lines().collect();
        let mut fences =
            lines.iter().enumerate().filter(|(_, line)| line.trim_end() == "---").map(|(number, _)| number);
        let (Some(start), Some(end)) =
            (fences.next().filter(|at| lines[..*at].concat().trim().is_empty()), fences.next())
        else {
            return Err(file::mistake(
                path,
                1,
                "it has no front matter; start it with `---`, `description: ...` and `---`",
            ));
        };
        let yaml = lines[start + 1..end].join("\n");
        let WithOptions { own: front, options } =
            serde_saphyr::from_str::<WithOptions<FrontMatter>>(&yaml).map_err(|error| {
                let line = error.location().map_or(0, |location| location.line() as usize);
                let message = error.without_snippet().to_string();
                file::mistake(
                    path,
                    start + 1 + line,
                    message.rsplit_once(" at line").map_or(&message, |(message, _)| message),
                )
            })?;
        if front.description.trim().is_empty() {
            return Err(file::mistake(
                path,
                start + 1,
                "it has no description; add `description: ...` to its front matter",
            ));
        }
        let instructions = lines[end + 1..].join("\n").trim().to_owned();
        Ok(Self { name: name_of(path)?, path: path.is_absolute().then(|| path.into()), front, options, instructions })
    }
}

/// Every role that can be used, each name once.
#[derive(Serialize, Deserialize)]
pub struct Roles(pub Vec<Role>);

impl Roles {
    /// The user's replace built-in ones. A project's can only add.
    pub fn load(project: &Project, env: &Env) -> Result<Self> {
        let mut roles: Vec<Role> =
            BUILT_IN.iter().map(|(name, text)| Role::parse(name.as_ref(), text)).collect::<Result<_>>()?;
        for (path, text) in markdown_in(&user_dir(env).join("roles"), |_| Ok(()))? {
            let role = Role::parse(&path, &text)?;
            roles.retain(|other| other.name != role.name);
            roles.push(role);
        }
        for (path, text) in &project.roles {
            let role = Role::parse(path, text)?;
            if roles.iter().any(|other| other.name == role.name) {
                let hint = format!("rename it, or add to that role with guidance/{}.md", role.name);
                return Err(
                    Kind::Refused.error(format!("{} would replace the role {}", path.display(), role.name), hint)
                );
            }
            roles.push(role);
        }
        let mut roles = Self(roles);
        for (path, text) in &project.guidance {
            let index = roles
                .position(name_of(path)?.as_str())
                .map_err(|error| Kind::Config.error(format!("{}: {}", path.display(), error.message), error.hint))?;
            roles.0[index].instructions.extend(["\n\n", text.trim()]);
        }
        Ok(roles)
    }

    pub fn get(&self, name: &str) -> Result<&Role> {
        Ok(&self.0[self.position(name)?])
    }

    fn position(&self, name: &str) -> Result<usize> {
        let names = || self.0.iter().map(|role| role.name.as_str());
        names().position(|own| own.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let hint = match nearest(name, names()) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("use one of {}", names().collect::<Vec<_>>().join(", ")),
            };
            Kind::NotFound.error(format!("there is no role {name}"), hint)
        })
    }
}
