//! Each core as a data file, and the look-up from an instruction to a timing.
//!
//! A model joins an instruction set to a pipeline. They meet only in a timing, which names no
//! instruction set, so any pipeline can run any of them.

#[cfg(feature = "aarch64")]
mod aarch64;
mod arm;
mod compat;
mod error;
mod family;
mod file;
mod look_up;
mod model;
mod names;
#[doc(hidden)]
pub mod pipeline;
mod port_names;
mod ports;
mod standing;
#[doc(hidden)]
pub mod timing;
pub mod x86;

pub use compat::{Core, PortSet, Uop, decode_text, in_order};
pub use error::{LoadError, Unsupported};
pub use model::Model;
pub use ports::{MicroOp, Port, Ports};
pub use standing::Standing;
