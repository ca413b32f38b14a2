//! Reads a remote's URL as a repository on a host.

/// Where a repository is.
#[derive(Clone, PartialEq)]
pub struct RepoAddress {
    /// With its port, if the URL has one. The settings know a forge by this.
    pub host: String,
    /// Where the forge's pages start, such as `https://example.com/git`.
    pub site: String,
    /// The URL for which git is asked for a login. It may hold one itself.
    pub credential_url: String,
    pub owner: String,
    pub name: String,
}

impl RepoAddress {
    /// Returns `None` for a path on this machine, and for a URL with no owner in it.
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, authority, path) = match url.split_once("://") {
            Some((scheme, rest)) => {
                rest.split_once('/').map(|(authority, path)| (scheme, authority, path))?
            }
            // A drive's letter is no host.
            None => url
                .split_once(':')
                .filter(|(authority, _)| authority.len() > 1 && !authority.contains('/'))
                .map(|(authority, path)| ("ssh", authority, path))?,
        };
        let host = authority.rsplit('@').next().filter(|host| !host.is_empty())?.to_lowercase();
        let path = path.trim_matches('/');
        let (rest, name) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
        let (prefix, owner) = rest.split_at(rest.rfind('/').map_or(0, |at| at + 1));
        let is_web = matches!(scheme, "http" | "https");
        let root = match is_web {
            true => format!("{scheme}://{host}"),
            false => format!("https://{}", without_port(&host)),
        };
        let site = format!("{root}/{prefix}").trim_end_matches('/').to_owned();
        let credential_url = if is_web { url.into() } else { format!("{site}/{owner}/{name}.git") };
        Some(Self { host, site, credential_url, owner: owner.into(), name: name.into() })
    }

    /// Returns it as `OWNER/NAME`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// Returns the address of its page.
    pub fn page(&self) -> String {
        format!("{}/{}", self.site, self.full_name())
    }

    /// Returns its host as `gh` takes it. GitHub has a second name, for SSH through a firewall.
    pub fn hostname(&self) -> &str {
        Some(without_port(&self.host))
            .filter(|name| *name != "ssh.github.com")
            .unwrap_or("github.com")
    }
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_url_gives_the_host_and_the_page() {
        let read = |url| {
            RepoAddress::parse(url).map(|address| format!("{} {}", address.host, address.page()))
        };
        for (url, expected) in [
            ("git@github.com:o/r.git", "github.com https://github.com/o/r"),
            ("https://me:secret@GitHub.com/o/r/", "github.com https://github.com/o/r"),
            (
                "ssh://git@example.com:2222/o/r.js.git",
                "example.com:2222 https://example.com/o/r.js",
            ),
            ("http://127.0.0.1:3000/git/o/r.git", "127.0.0.1:3000 http://127.0.0.1:3000/git/o/r"),
        ] {
            assert_eq!(read(url).as_deref(), Some(expected));
        }
        for local in
            ["/srv/o/r.git", "../o/r", "file:///srv/o/r.git", "C:/o/r", "./a:b/c", "host:r.git"]
        {
            assert_eq!(read(local), None, "{local}");
        }
    }
}
