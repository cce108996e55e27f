//! Gives the main thread on Windows the 8 MiB of stack that it has on Unix.

use std::env::var;

const STACK_BYTES: u32 = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("CARGO_CFG_WINDOWS").is_ok() {
        let is_msvc = var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
        let flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{STACK_BYTES}");
    }
}
