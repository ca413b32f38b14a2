//! What every call to Windows needs: its strings, its failures, and waiting for its objects.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null;
use std::sync::Arc;

use windows_sys::Win32::Foundation::{FALSE, HANDLE, INVALID_HANDLE_VALUE, TRUE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    CreateEventW, INFINITE, SetEvent, WaitForMultipleObjects,
};
use windows_sys::core::BOOL;

/// Converts text to UTF-16, with a zero at its end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Turns a call's `FALSE` into the thread's last error.
pub fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == FALSE { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Returns whether an error has this Windows code.
pub fn is_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}

/// Takes ownership of a handle, or returns the last error if it is not valid.
///
/// # Safety
///
/// `handle` is what a call that makes one has just returned.
pub unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is open, and nobody else has it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// Creates an event that stays set once it is.
pub fn event() -> io::Result<OwnedHandle> {
    // SAFETY: both pointers may be null.
    unsafe { own(CreateEventW(null(), TRUE, FALSE, null())) }
}

/// Ends a thread's waits when it is dropped.
pub struct Cancel(Arc<OwnedHandle>);

/// The thread's side of a [`Cancel`].
pub struct Waiter(Arc<OwnedHandle>);

/// Returns a [`Waiter`], and the [`Cancel`] that ends its waits.
pub fn cancellable() -> io::Result<(Cancel, Waiter)> {
    let event = Arc::new(event()?);
    Ok((Cancel(event.clone()), Waiter(event)))
}

impl Drop for Cancel {
    fn drop(&mut self) {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }
}

impl Waiter {
    /// Blocks until `object` is signalled. Returns false if the wait was cancelled.
    pub fn wait_for(&self, object: &OwnedHandle) -> bool {
        let handles = [self.0.as_raw_handle(), object.as_raw_handle()];
        // SAFETY: there are two handles, and both are open.
        unsafe { WaitForMultipleObjects(2, handles.as_ptr(), FALSE, INFINITE) == WAIT_OBJECT_0 + 1 }
    }
}

/// Resolves when `object` is signalled.
pub async fn signalled(object: OwnedHandle) -> io::Result<()> {
    let (_cancel, waiter) = cancellable()?;
    let (sender, is_signalled) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send(waiter.wait_for(&object)))?;
    if is_signalled.await == Ok(true) { Ok(()) } else { Err(io::Error::other("the wait failed")) }
}
