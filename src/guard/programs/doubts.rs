//! Recognizes commands that break no rule but reach beyond the worker's checkout, such as a
//! deployment. Only the strict posture asks about them.

use super::{CLUSTER_OPTIONS, CONTAINER_OPTIONS, PACKAGE_OPTIONS};
use crate::guard::args::ProgramArgs;
use crate::guard::value::Value;

const CLOUDS: [&str; 13] = [
    "aws", "az", "gcloud", "gsutil", "doctl", "heroku", "fly", "flyctl", "vercel", "netlify",
    "wrangler", "gh", "glab",
];
const DATABASES: [&str; 7] =
    ["psql", "mysql", "mariadb", "sqlite3", "mongo", "mongosh", "redis-cli"];

/// Returns why the strict posture would ask a person about this command, if it would.
pub fn reason_to_confirm(name: &str, args: ProgramArgs<'_>, stdin: &Value) -> Option<&'static str> {
    if args.asks_for_help() || args.has(&["--dry-run"]) {
        None
    } else if publishes(name, args) {
        Some("it would publish or deploy something")
    } else if changes_infrastructure(name, args) {
        Some("it would change or delete containers, services or remote resources")
    } else if name == "dropdb"
        || DATABASES.contains(&name) && args.texts().chain([&*stdin.text]).any(deletes_data)
    {
        Some("it would delete data in a database")
    } else if matches!(name, "ssh" | "scp" | "sftp") {
        Some("it would act on another machine")
    } else {
        None
    }
}

fn publishes(name: &str, args: ProgramArgs<'_>) -> bool {
    matches!(
        (name, &args.words(&PACKAGE_OPTIONS)[..]),
        (
            "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "poetry" | "uv",
            ["publish" | "unpublish" | "yank" | "deprecate", ..]
        ) | ("twine", ["upload", ..])
            | ("gem" | "docker" | "podman", ["push", ..])
            | ("gh", ["release", "create", ..] | ["pr", "merge", ..])
    ) || CLOUDS.contains(&name) && args.words(&[]).iter().take(3).any(|word| *word == "deploy")
}

fn changes_infrastructure(name: &str, args: ProgramArgs<'_>) -> bool {
    let deletes = |word: &str| {
        word.split(['-', ':']).any(|part| {
            matches!(
                part,
                "delete" | "destroy" | "terminate" | "remove" | "rm" | "rb" | "purge" | "reset"
            )
        })
    };
    match name {
        "kubectl" | "helm" => matches!(
            args.words(&CLUSTER_OPTIONS)[..],
            [
                "delete"
                    | "apply"
                    | "drain"
                    | "scale"
                    | "replace"
                    | "patch"
                    | "uninstall"
                    | "upgrade"
                    | "rollback",
                ..
            ]
        ),
        "terraform" | "tofu" | "terragrunt" | "pulumi" | "cdk" => matches!(
            args.words(&[])[..],
            ["apply" | "destroy" | "up" | "deploy" | "force-unlock", ..]
                | ["state" | "workspace", "rm" | "delete", ..]
        ),
        "docker" | "podman" | "docker-compose" => match args.words(&CONTAINER_OPTIONS)[..] {
            [_, "prune", ..] | ["volume", "rm", ..] => true,
            ["compose", "down", ..] | ["down", ..] => args.has_either('v', "--volumes"),
            _ => false,
        },
        "systemctl" => matches!(args.words(&[])[..], ["stop" | "restart" | "disable" | "mask", ..]),
        "crontab" => args.has_short(&['r']),
        "iptables" | "ip6tables" | "ufw" | "nft" => {
            !args.has_short(&['L', 'S'])
                && !args.texts().any(|arg| matches!(arg, "status" | "list"))
        }
        _ => {
            CLOUDS.contains(&name)
                && (args.words(&[]).into_iter().take(5).any(deletes) || args.is_set("-X", "DELETE"))
        }
    }
}

fn deletes_data(query: &str) -> bool {
    let query = query.to_lowercase();
    query.split(|c: char| !c.is_alphanumeric()).any(|word| {
        matches!(
            word,
            "drop" | "truncate" | "delete" | "flushall" | "flushdb" | "dropdatabase" | "deletemany"
        )
    })
}
