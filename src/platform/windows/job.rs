//! The job object that holds this process and all that it starts, however they detach. It does the
//! work of a subreaper, and if this process is killed, Windows ends every member.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null;
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::FALSE;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::handle::{check, own};

static JOB: OnceLock<OwnedHandle> = OnceLock::new();

/// Makes our descendants stay our descendants. None may leave the job, since all that Git Bash
/// starts would.
pub fn adopt_orphans() -> io::Result<()> {
    // SAFETY: both pointers may be null.
    let job = unsafe { own(CreateJobObjectW(null(), null())) }?;
    let job = JOB.get_or_init(|| job);
    set_limits(job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
    // SAFETY: both handles are open.
    check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), GetCurrentProcess()) })
}

/// Lets the descendants that are still running outlive this process.
pub fn release_descendants() {
    if let Some(Err(error)) = JOB.get().map(|job| set_limits(job, 0)) {
        tracing::warn!(%error, "what this worker has started for others ends with it");
    }
}

/// Returns whether a process is in our job.
pub fn holds(process: &OwnedHandle) -> bool {
    let Some(job) = JOB.get() else { return false };
    let mut is_member = FALSE;
    // SAFETY: both handles are open, and it writes one flag.
    unsafe { IsProcessInJob(process.as_raw_handle(), job.as_raw_handle(), &mut is_member) };
    is_member != FALSE
}

fn set_limits(job: &OwnedHandle, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    let size = size_of_val(&limits) as u32;
    let class = JobObjectExtendedLimitInformation;
    // SAFETY: the class, the pointer and the size agree.
    check(unsafe {
        SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size)
    })
}
