//! The calls to Windows that the standard library does not offer.

#![expect(unsafe_code, reason = "`CommandExt::inherit_handles` is not stable")]

use std::ptr;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::GetConsoleCP;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessHandleCount};

use crate::windows;

/// Whether this process has a console, with a window or without.
pub(crate) fn has_console() -> bool {
    // SAFETY: It takes nothing, and gives 0 if there is no console.
    unsafe { GetConsoleCP() != 0 }
}

/// Keeps every handle that is open from being inherited.
///
/// The three standard ones would not do: a shell between a client and its hook passes on its own
/// too. A child that is to share them still does, since [`std::process::Command`] gives it copies.
pub(crate) fn stop_inheritance() {
    let mut count = 0;
    // SAFETY: The handle stands for this process, and `count` outlives the call.
    unsafe { GetProcessHandleCount(GetCurrentProcess(), &raw mut count) };
    windows::each_handle(count, |value| {
        // SAFETY: It changes only that flag, and fails for a value that is no handle.
        unsafe {
            SetHandleInformation(ptr::without_provenance_mut(value), HANDLE_FLAG_INHERIT, 0) != 0
        }
    });
}
