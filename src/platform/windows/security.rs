//! Who may open what we make: this user, and the system.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{ERROR_SUCCESS, FALSE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
    SDDL_REVISION_1, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY,
    TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::handle::{check, own, wide};

/// Memory that Windows has handed to us.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: it is null, or came from `LocalAlloc`.
        unsafe { LocalFree(self.0) };
    }
}

/// Calls `create` with the attributes of something private. What is later made inside a directory
/// inherits them.
pub fn privately<T>(create: impl FnOnce(&SECURITY_ATTRIBUTES) -> io::Result<T>) -> io::Result<T> {
    let user = current_user()?;
    // The owner is named, since in an elevated process it would be the administrators.
    let text = wide(format!("O:{user}D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)"));
    let mut descriptor = Allocated(null_mut());
    // SAFETY: the text ends in a zero, and the size need not be returned.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            null_mut(),
        )
    })?;
    let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
    create(&SECURITY_ATTRIBUTES {
        nLength: length,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: FALSE,
    })
}

/// Returns whether this user owns the object.
pub fn is_ours(object: impl AsHandle) -> io::Result<bool> {
    let mut descriptor = Allocated(null_mut());
    let mut owner = null_mut();
    // SAFETY: the handle is open, and the parts that are not asked for may be null.
    let status = unsafe {
        GetSecurityInfo(
            object.as_handle().as_raw_handle(),
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor.0,
        )
    };
    if status != ERROR_SUCCESS {
        return Err(io::Error::from_raw_os_error(status as i32));
    }
    // SAFETY: it points into the descriptor, which is still there.
    Ok(!owner.is_null() && unsafe { sid_as_text(owner) }? == current_user()?)
}

fn current_user() -> io::Result<String> {
    let mut token = null_mut();
    // Aligned, and with room for the longest id after the structure.
    let mut buffer = [0_u64; 16];
    let mut length = size_of_val(&buffer) as u32;
    // SAFETY: the new handle is ours, and the buffer is filled with a `TOKEN_USER` that points into
    // it.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = own(token)?;
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            length,
            &mut length,
        ))?;
        sid_as_text((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// Spells out a security id.
///
/// # Safety
///
/// `sid` points to a security id.
unsafe fn sid_as_text(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: the text is ours to free, and ends in a zero.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let _freed = Allocated(text.cast());
        let units: Vec<_> = (0..).map(|at| *text.add(at)).take_while(|unit| *unit != 0).collect();
        Ok(String::from_utf16_lossy(&units))
    }
}
