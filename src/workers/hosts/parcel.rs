//! Carries a file between the machines, a part at a time, so that neither holds it in memory and a
//! cut loses one part.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::client::HostClient;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::store::{Home, files};
use crate::workers::{Context, Request};

const PART_BYTES: u64 = 2 << 20;
const MAX_DOWNLOAD: u64 = 1 << 30;
/// How long a parcel is kept. After this, its sender is taken to have died.
const KEPT: Duration = Duration::from_hours(24);

/// Returns where a host keeps a parcel, and deletes old ones.
pub fn path(home: &Home, parcel: Uuid) -> Result<PathBuf> {
    let dir = home.root().join("guests").join("parcels");
    files::create_dir(&dir)?;
    for old in files::list(&dir)?.iter().filter(|path| files::age(path) > KEPT) {
        fs::remove_file(old).ok();
    }
    Ok(dir.join(parcel.to_string()))
}

/// Reads one part of a file, which is empty at its end.
fn read_part(path: &Path, offset: u64) -> Result<Vec<u8>> {
    let mut part = Vec::new();
    let mut file = File::open(path).at("read", path)?;
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.take(PART_BYTES).read_to_end(&mut part))
        .at("read", path)?;
    Ok(part)
}

/// Writes one part of a file, and returns its length.
fn write_part(path: &Path, offset: u64, base64: &str) -> Result<u64> {
    let part = BASE64_STANDARD.decode(base64).map_err(std::io::Error::other).at("write", path)?;
    let mut file =
        File::options().write(true).create(true).truncate(false).open(path).at("write", path)?;
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(&part)).at("write", path)?;
    Ok(part.len() as u64)
}

/// Writes one part of a parcel on the host.
#[derive(Serialize, Deserialize)]
pub struct Upload {
    parcel: Uuid,
    offset: u64,
    base64: String,
}

impl Request for Upload {
    type Reply = u64;

    async fn run(self, cx: &Context<'_>) -> Result<u64> {
        write_part(&path(&cx.caller.home, self.parcel)?, self.offset, &self.base64)
    }
}

/// Reads one part of a parcel on the host, in Base64. Reading past its end deletes it.
#[derive(Serialize, Deserialize)]
pub struct Download {
    parcel: Uuid,
    offset: u64,
}

impl Request for Download {
    type Reply = String;

    async fn run(self, cx: &Context<'_>) -> Result<String> {
        let path = path(&cx.caller.home, self.parcel)?;
        let part = if path.exists() { read_part(&path, self.offset)? } else { Vec::new() };
        if part.is_empty() {
            fs::remove_file(&path).ok();
        }
        Ok(BASE64_STANDARD.encode(part))
    }
}

/// Sends a file to the host, and returns the id of its parcel.
pub fn upload(client: &HostClient<'_>, file: &Path) -> Result<Uuid> {
    let parcel = Uuid::new_v4();
    let length = fs::metadata(file).at("read", file)?.len();
    for offset in (0..length).step_by(PART_BYTES as usize) {
        client.ask_blocking(Upload {
            parcel,
            offset,
            base64: BASE64_STANDARD.encode(read_part(file, offset)?),
        })?;
    }
    Ok(parcel)
}

/// Fetches a parcel from the host into a file.
pub fn download(client: &HostClient<'_>, parcel: Uuid, file: &Path) -> Result<()> {
    let mut offset = 0;
    while offset <= MAX_DOWNLOAD {
        match write_part(file, offset, &client.ask_blocking(Download { parcel, offset })?)? {
            0 => return Ok(()),
            length => offset += length,
        }
    }
    let cause = format!("the work on {} is over 1 GiB", client.dir.host);
    Err(Kind::Refused
        .error(cause, "have the worker delete its large files, or add them to .gitignore"))
}
