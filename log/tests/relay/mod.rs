//! A proxy in front of PostgreSQL, which plays a client or a server that has been stopped.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

pub(crate) struct Relay {
    pub(crate) url: String,
    gate: Arc<Gate>,
}

#[derive(Default)]
struct Gate {
    state: Mutex<State>,
    opened: Condvar,
}

#[derive(Default)]
struct State {
    /// How many more of the client's messages pass, if that is limited.
    allowed: Option<usize>,
    /// The type of the first message that was held back.
    withheld: Option<u8>,
    /// The pause after each 4 KiB, either way.
    pace: Duration,
}

impl Relay {
    /// `None` unless `url` names one host with its port.
    pub(crate) fn to(url: &str) -> Option<Self> {
        let server = url.split('/').nth(2)?.rsplit('@').next()?.to_owned();
        TcpStream::connect(&server).ok()?;
        let (listener, gate) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Gate>::default());
        let url = url.replacen(&server, &listener.local_addr().unwrap().to_string(), 1);
        let url = format!("{url}{}sslmode=disable", if url.contains('?') { '&' } else { '?' });
        let shared = gate.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(&server).unwrap();
                for (from, to, is_client) in [(&client, &server, true), (&server, &client, false)] {
                    to.set_nodelay(true).unwrap();
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let gate = shared.clone();
                    std::thread::spawn(move || {
                        drop(if is_client {
                            gate.ask(&from, &to)
                        } else {
                            gate.answer(&from, &to)
                        });
                        drop(to.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        Some(Self { url, gate })
    }

    pub(crate) fn stop_after(&self, messages: usize) {
        self.gate.state.lock().unwrap().allowed = Some(messages);
    }

    pub(crate) fn withheld(&self) -> Option<u8> {
        self.gate.state.lock().unwrap().withheld
    }

    pub(crate) fn resume(&self) {
        *self.gate.state.lock().unwrap() = State::default();
        self.gate.opened.notify_all();
    }

    pub(crate) fn slow_down(&self, pace: Duration) {
        self.gate.state.lock().unwrap().pace = pace;
    }
}

impl Gate {
    fn ask(&self, mut client: &TcpStream, server: &TcpStream) -> io::Result<()> {
        // Only the first message has no type.
        let mut head = 4;
        loop {
            let mut message = vec![0; head];
            client.read_exact(&mut message)?;
            let length = u32::from_be_bytes(message[head - 4..].try_into().unwrap()) as usize;
            message.resize(head - 4 + length, 0);
            client.read_exact(&mut message[head..])?;
            // It is sent in the background, at no fixed place in an exchange.
            if !message.ends_with(b"notify turnseal\0") {
                self.pass(message[0]);
            }
            self.send(server, &message)?;
            head = 5;
        }
    }

    fn pass(&self, kind: u8) {
        let mut state = self.state.lock().unwrap();
        while state.allowed == Some(0) {
            state.withheld.get_or_insert(kind);
            state = self.opened.wait(state).unwrap();
        }
        state.allowed = state.allowed.map(|allowed| allowed - 1);
    }

    fn answer(&self, mut server: &TcpStream, client: &TcpStream) -> io::Result<()> {
        let mut bytes = [0; 4096];
        loop {
            match server.read(&mut bytes)? {
                0 => return Ok(()),
                count => self.send(client, &bytes[..count])?,
            }
        }
    }

    fn send(&self, mut to: &TcpStream, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.chunks(4096) {
            to.write_all(piece)?;
            let pace = self.state.lock().unwrap().pace;
            std::thread::sleep(pace);
        }
        Ok(())
    }
}
