//! What advertising devices are called.

use rand::RngExt;

use crate::SimRng;

/// The UUID that the site's tags share, which are iBeacons.
pub(super) const TAG_UUID: &str = "706c696c-7320-4000-8000-73696d746167";
/// Their major number.
pub(super) const TAG_MAJOR: u16 = 1;

/// A Bluetooth address, and what a scanner makes of the device that has it.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    address: [u8; 6],
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    /// One of the site's tags, with its minor number.
    Beacon(u16),
    /// An ESPresense node, with its name.
    Node(String),
    /// A phone with a random address, whose identity key ESPresense has been given.
    Phone(u128),
    /// Someone else's Tile.
    Tile,
    /// A gadget that advertises its name.
    Band,
}

impl Identity {
    /// The tag number `index`, which is the same for every seed.
    pub fn tag(index: usize) -> Self {
        let minor = index as u16 + 1;
        Self::numbered(0xa0, minor, Kind::Beacon(minor))
    }

    pub fn node(index: usize, name: &str) -> Self {
        Self::numbered(0xe5, index as u16 + 1, Kind::Node(name.to_owned()))
    }

    pub fn passer_by(index: usize, rng: &mut SimRng) -> Self {
        let kind = match index % 3 {
            0 => Kind::Phone(rng.random()),
            1 => Kind::Tile,
            _ => Kind::Band,
        };
        let mut address: [u8; 6] = rng.random();
        // The top two bits tell a resolvable address from a static one.
        let top = if matches!(kind, Kind::Phone(_)) {
            0x40
        } else {
            0xc0
        };
        address[0] = address[0] & 0x3f | top;
        Self { address, kind }
    }

    fn numbered(group: u8, number: u16, kind: Kind) -> Self {
        let [high, low] = number.to_be_bytes();
        let address = [0xc2, 0x51, 0x3d, group, high, low];
        Self { address, kind }
    }

    /// The address in capitals, with `separator` between its bytes.
    pub fn address(&self, separator: &str) -> String {
        self.address.map(|it| format!("{it:02X}")).join(separator)
    }

    /// The name that its advertisements or its alias give.
    pub fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Node(name) => Some(name),
            Kind::Band => Some("Smart Band 7"),
            Kind::Beacon(_) | Kind::Phone(_) | Kind::Tile => None,
        }
    }

    /// That name as a further member of a JSON object. No name needs escaping.
    pub fn name_member(&self) -> String {
        (self.name()).map_or(String::new(), |name| format!(r#","name":"{name}""#))
    }
}
