//! The HTTP API, the host protocol and the replay viewer of turnseal.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use turnseal_server::{Access, Server, Settings};
//!
//! let recorder = turnseal::Recorder::in_memory()?;
//! let access = Access::new("127.0.0.1:0".parse()?);
//! let server = Server::bind(recorder, Settings::builtin()?, access).await?;
//! println!("{}", server.url());
//! tokio::spawn(server.run());
//! # Ok(()) }
//! ```

mod answer;
mod api;
mod app;
mod caller;
mod error;
mod failure;
mod guard;
mod health;
mod hub;
mod listen;
mod metrics;
mod offline;
mod page;
mod parsers;
mod rpc;
mod settings;
mod socket;
mod tls;
mod unsent;
mod view;

pub use self::api::openapi;
pub use self::error::Error;
pub use self::listen::Server;
pub use self::offline::{HtmlExport, HtmlOptions};
pub use self::rpc::{host_schema, serve_host};
pub use self::settings::{Access, Settings};
pub use self::tls::Tls;
