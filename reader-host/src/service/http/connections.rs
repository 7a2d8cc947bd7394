//! Which connections stay open when there are too many.
//!
//! A new connection is always taken, and an old one gives way. Those that have passed the guard are
//! counted apart from those that have not, so no number of strangers displaces a client that has the
//! token.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use plils_site::config::Secret;
use tokio::sync::{Notify, watch};

/// Of verified and of unverified ones. Both together stay well below the usual limit of 1,024 open files.
const MOST_CONNECTIONS: usize = 256;
/// Fewer than the connections, so that there is always one that can give way.
pub const MOST_STREAMS: usize = 100;
/// A client's first request follows its connection within this time, even from a busy machine.
const FIRST_REQUEST: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    /// No request of it has passed the guard.
    Unverified,
    Admitted,
    Streaming,
}

struct Entry {
    peer: IpAddr,
    access: Access,
    /// When it was opened, or last admitted.
    active: Instant,
    displaced: Arc<Notify>,
}

#[derive(Default)]
struct Table {
    entries: HashMap<u64, Entry>,
    last_id: u64,
}

impl Table {
    fn count(&self, wanted: impl Fn(Access) -> bool) -> usize {
        let entries = self.entries.values();
        entries.filter(|entry| wanted(entry.access)).count()
    }

    /// The longest idle connection of the machine that has the most with this access.
    fn next_to_close(&self, access: Access) -> Option<(u64, Instant)> {
        let candidates = || self.entries.iter().filter(|(_, it)| it.access == access);
        let mut by_peer = HashMap::<_, usize>::new();
        for (_, entry) in candidates() {
            *by_peer.entry(entry.peer).or_default() += 1;
        }
        candidates()
            .min_by_key(|&(id, it)| (std::cmp::Reverse(by_peer[&it.peer]), it.active, *id))
            .map(|(&id, entry)| (id, entry.active))
    }

    fn displace(&mut self, id: u64) {
        if let Some(entry) = self.entries.remove(&id) {
            entry.displaced.notify_one();
        }
    }

    /// Gives the new connection's id, or the time at which there will be room for it.
    fn open(
        &mut self,
        peer: IpAddr,
        displaced: &Arc<Notify>,
        now: Instant,
    ) -> Result<u64, Instant> {
        if self.count(|access| access == Access::Unverified) >= MOST_CONNECTIONS
            && let Some((id, opened)) = self.next_to_close(Access::Unverified)
        {
            if now < opened + FIRST_REQUEST {
                return Err(opened + FIRST_REQUEST);
            }
            self.displace(id);
        }
        self.last_id += 1;
        let entry = Entry {
            peer,
            access: Access::Unverified,
            active: now,
            displaced: displaced.clone(),
        };
        self.entries.insert(self.last_id, entry);
        Ok(self.last_id)
    }

    fn admit(&mut self, id: u64, now: Instant) {
        if let Some(entry) = self.entries.get_mut(&id) {
            (entry.access, entry.active) = (Access::Admitted, now);
        }
        if self.count(|access| access != Access::Unverified) > MOST_CONNECTIONS
            && let Some((idle, _)) = self.next_to_close(Access::Admitted)
        {
            self.displace(idle);
        }
    }

    /// Whether there was room.
    fn begin_stream(&mut self, id: u64) -> bool {
        let has_room = self.count(|access| access == Access::Streaming) < MOST_STREAMS;
        if has_room {
            self.set_access(id, Access::Streaming);
        }
        has_room
    }

    fn set_access(&mut self, id: u64, access: Access) {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.access = access;
        }
    }
}

/// The server's open connections.
#[derive(Default)]
pub struct Connections(Arc<Mutex<Table>>);

impl Connections {
    /// Makes room for a connection from `peer`.
    pub async fn open(&self, peer: IpAddr) -> Arc<Connection> {
        let displaced = Arc::default();
        loop {
            let opened = self.0.lock().open(peer, &displaced, Instant::now());
            match opened {
                Ok(id) => {
                    return Arc::new(Connection {
                        id,
                        table: self.0.clone(),
                        displaced,
                        admitted_with: watch::Sender::default(),
                    });
                }
                Err(later) => tokio::time::sleep_until(later.into()).await,
            }
        }
    }
}

/// One connection's place among them. Each of its requests carries it as an extension.
pub struct Connection {
    id: u64,
    table: Arc<Mutex<Table>>,
    displaced: Arc<Notify>,
    admitted_with: watch::Sender<Option<Secret>>,
}

impl Connection {
    /// Notes that a request has passed the guard with `offered`, which is empty if it had no token.
    pub fn admit(&self, offered: Secret) {
        self.table.lock().admit(self.id, Instant::now());
        self.admitted_with.send_replace(Some(offered));
    }

    /// What its last admitted request offered.
    pub fn admitted_with(&self) -> watch::Receiver<Option<Secret>> {
        self.admitted_with.subscribe()
    }

    /// Waits until it must give way to another.
    pub async fn displaced(&self) {
        self.displaced.notified().await;
    }

    /// `None` if too many streams are open.
    pub fn begin_stream(self: Arc<Self>) -> Option<StreamPermit> {
        let has_room = self.table.lock().begin_stream(self.id);
        has_room.then(|| StreamPermit(self))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.table.lock().entries.remove(&self.id);
    }
}

/// Leave to send an answer that has no end. The answer's body must hold it.
pub struct StreamPermit(Arc<Connection>);

impl Drop for StreamPermit {
    fn drop(&mut self) {
        let connection = &self.0;
        let mut table = connection.table.lock();
        table.set_access(connection.id, Access::Admitted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(table: &mut Table, host: u8, now: Instant) -> Result<u64, Instant> {
        table.open([127, 0, 0, host].into(), &Arc::default(), now)
    }

    #[test]
    fn strangers_displace_only_their_own_kind_and_machine_and_not_at_once() {
        let (mut table, start) = (Table::default(), Instant::now());
        let [client, newcomer] = [1, 2].map(|host| open(&mut table, host, start).unwrap());
        table.admit(client, start);
        for _ in 1..MOST_CONNECTIONS {
            open(&mut table, 1, start).unwrap();
        }
        assert_eq!(open(&mut table, 1, start), Err(start + FIRST_REQUEST));
        for round in 1..1000 {
            open(&mut table, 1, start + FIRST_REQUEST * round).unwrap();
        }
        assert_eq!(table.entries.len(), MOST_CONNECTIONS + 1);
        assert!(table.entries.contains_key(&client) && table.entries.contains_key(&newcomer));
    }

    #[test]
    fn idle_clients_give_way_and_streams_do_not() {
        let (mut table, now) = (Table::default(), Instant::now());
        for number in 0..1000 {
            let id = open(&mut table, 1, now).unwrap();
            table.admit(id, now);
            assert_eq!(table.begin_stream(id), number < MOST_STREAMS);
            assert!(table.entries.contains_key(&id));
        }
        assert_eq!(table.entries.len(), MOST_CONNECTIONS);
        assert_eq!(table.count(|it| it == Access::Streaming), MOST_STREAMS);
    }
}
