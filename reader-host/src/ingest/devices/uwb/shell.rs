//! Gets a DWM1001 to print its ranges, without switching off a stream that is running.
//!
//! Two returns open the shell, and `lec` toggles the stream, which nothing reports the state of.
//! So nothing is sent while lines arrive, and a stream that has been seen is given longer than the
//! slowest update rate to come back, unless a banner shows that the board has restarted. If `lec`
//! does switch off a slow stream, the next one switches it on again, and each wait is longer.

/// How long to listen to a port that has just been opened.
const LISTEN_S: f64 = 2.0;
/// How long the shell takes to open, and a stream that it resumes to show.
const OPENING_S: f64 = 1.5;
/// A resting tag usually reports within this time.
const QUIET_S: f64 = 12.0;
/// The slowest tag reports within this time.
const SLOWEST_S: f64 = 70.0;

pub(super) struct Shell {
    due_s: f64,
    /// Whether the returns have been sent, so that `lec` is next.
    has_knocked: bool,
    /// Until then the stream may be on, though silent.
    hands_off_until_s: f64,
    /// How long the next `lec` will be given.
    patience_s: f64,
}

impl Shell {
    pub fn new() -> Self {
        Self {
            due_s: f64::INFINITY,
            has_knocked: false,
            hands_off_until_s: f64::NEG_INFINITY,
            patience_s: QUIET_S,
        }
    }

    pub fn opened(&mut self, now_s: f64) {
        (self.due_s, self.has_knocked) = (now_s + LISTEN_S, false);
    }

    pub fn saw_traffic(&mut self, now_s: f64) {
        (self.due_s, self.has_knocked) = (now_s + QUIET_S, false);
        (self.hands_off_until_s, self.patience_s) = (now_s + SLOWEST_S, QUIET_S);
    }

    pub fn saw_banner(&mut self, now_s: f64) {
        (self.due_s, self.has_knocked) = (now_s + OPENING_S, true);
        self.hands_off_until_s = now_s;
    }

    /// What to send now, if anything.
    pub fn poll(&mut self, now_s: f64) -> Option<&'static [u8]> {
        if now_s < self.due_s {
            return None;
        }
        self.has_knocked = !self.has_knocked;
        if self.has_knocked {
            self.due_s = now_s + OPENING_S;
            return Some(b"\r\r");
        }
        self.due_s = now_s + QUIET_S;
        if now_s < self.hands_off_until_s {
            return None;
        }
        self.hands_off_until_s = now_s + self.patience_s;
        self.patience_s = SLOWEST_S.min(2.0 * self.patience_s);
        Some(b"lec\r")
    }
}
