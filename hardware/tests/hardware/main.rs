//! Runs real code on the host and under QEMU.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod aarch64;
mod arm;
mod calls;
mod regions;
mod states;
