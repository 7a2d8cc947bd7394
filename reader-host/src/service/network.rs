//! Where the pipeline's thread and the API meet over an nRF24 network's boards.

use std::sync::Arc;

use parking_lot::Mutex;
use plils_protocol::settings::RoleKind;

use crate::ingest::devices::Instruction;
use crate::ingest::devices::nrf24::NetworkView;

/// The pipeline takes them many times a second, so more than this are a flood.
const MOST_WAITING: usize = 64;

/// The boards as they last reported, and what has been asked of them since.
#[derive(Default)]
pub struct Network {
    view: Mutex<Option<Arc<NetworkView>>>,
    instructions: Mutex<Vec<Instruction>>,
}

impl Network {
    /// There is none unless an input is an nRF24 one.
    pub fn view(&self) -> Option<Arc<NetworkView>> {
        self.view.lock().clone()
    }

    pub fn show(&self, view: Option<NetworkView>) {
        *self.view.lock() = view.map(Arc::new);
    }

    /// Asks a board to flicker its LED, and says whether there was room to.
    pub fn blink(&self, role: RoleKind, id: u16) -> bool {
        let mut waiting = self.instructions.lock();
        let has_room = waiting.len() < MOST_WAITING;
        waiting.extend(has_room.then_some(Instruction::Blink(role, id)));
        has_room
    }

    pub fn take_instructions(&self) -> Vec<Instruction> {
        std::mem::take(&mut self.instructions.lock())
    }
}
