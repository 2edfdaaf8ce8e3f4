//! The way from one host to another, which a test can cut and can count the bytes on.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::Sandbox;

pub struct Cable {
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    is_cut: AtomicBool,
    is_dropped: AtomicBool,
    cuts: AtomicU64,
    bytes: AtomicU64,
}

impl Cable {
    pub fn to(host: &Sandbox) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("bind a port");
        let port = listener.local_addr().expect("read the port").port();
        let (state, far_port) = (Arc::new(State::default()), host.port());
        let shared = state.clone();
        std::thread::spawn(move || {
            let callers = listener.incoming().flatten();
            for near in callers.take_while(|_| !shared.is_dropped.load(SeqCst)) {
                let cuts = shared.cuts.load(SeqCst);
                if !shared.is_cut.load(SeqCst)
                    && let Ok(far) = TcpStream::connect((Ipv4Addr::LOCALHOST, far_port))
                {
                    let (near, far) = (Arc::new(near), Arc::new(far));
                    for (from, to) in [(near.clone(), far.clone()), (far, near)] {
                        let state = shared.clone();
                        std::thread::spawn(move || state.carry(&from, &to, cuts));
                    }
                }
            }
        });
        Self { port, state }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Open connections fall silent for good, with neither end told. New ones are dropped.
    pub fn cut(&self) {
        self.state.is_cut.store(true, SeqCst);
        self.state.cuts.fetch_add(1, SeqCst);
    }

    pub fn mend(&self) {
        self.state.is_cut.store(false, SeqCst);
    }

    /// How many have crossed, in both directions.
    pub fn bytes(&self) -> u64 {
        self.state.bytes.load(SeqCst)
    }
}

impl State {
    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream, cuts: u64) {
        let (mut buffer, is_whole) = ([0; 1 << 14], || self.cuts.load(SeqCst) == cuts);
        to.set_nodelay(true).ok();
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if is_whole() {
                self.bytes.fetch_add(count as u64, SeqCst);
                if to.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
        }
        if is_whole() {
            to.shutdown(Shutdown::Both).ok();
        }
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, SeqCst);
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok();
    }
}
