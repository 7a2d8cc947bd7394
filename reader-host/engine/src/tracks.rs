//! Each tag's filter state, in a table of bounded size.

use std::collections::HashMap;

use crate::{Filtering, Observation, Tag};

/// On reaching this many tags, the half seen longest ago start afresh when they return.
const MAX_TAGS: usize = 20_000;

struct Entry<State> {
    state: State,
    time_s: f64,
    /// Orders entries by age, which `time_s` cannot: each tag may keep its own clock.
    serial: u64,
}

/// What a filter remembers of each tag. With filtering off it remembers nothing.
pub(crate) struct Tracks<State> {
    filtering: Filtering,
    by_tag: HashMap<Tag, Entry<State>>,
    next_serial: u64,
}

impl<State> Tracks<State> {
    pub fn new(filtering: Filtering) -> Self {
        Self {
            filtering,
            by_tag: HashMap::new(),
            next_serial: 0,
        }
    }

    /// Takes out the tag's state, with the seconds since it was stored. A tag whose time has run
    /// backwards has restarted, and has none.
    pub fn take(&mut self, observation: &Observation) -> Option<(State, f64)> {
        let time_s = observation.time_s?;
        let entry = self.by_tag.remove(&observation.tag)?;
        (time_s >= entry.time_s).then_some((entry.state, time_s - entry.time_s))
    }

    /// Whether less than `gap_s` has passed since the tag's state was stored.
    pub fn is_within(&self, observation: &Observation, gap_s: f64) -> bool {
        let stored = self.by_tag.get(&observation.tag).zip(observation.time_s);
        stored.is_some_and(|(entry, time_s)| (0.0..gap_s).contains(&(time_s - entry.time_s)))
    }

    /// Keeps the tag's state as of this observation.
    pub fn store(&mut self, observation: &Observation, state: State) {
        let (Filtering::On, Some(time_s)) = (self.filtering, observation.time_s) else {
            return;
        };
        if self.by_tag.len() >= MAX_TAGS {
            let mut serials: Vec<u64> = self.by_tag.values().map(|entry| entry.serial).collect();
            let median = *serials.select_nth_unstable(MAX_TAGS / 2).1;
            self.by_tag.retain(|_, entry| entry.serial >= median);
        }
        let entry = Entry {
            state,
            time_s,
            serial: self.next_serial,
        };
        self.by_tag.insert(observation.tag.clone(), entry);
        self.next_serial += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Readings;

    fn seen(tag: &str, time_s: Option<f64>) -> Observation {
        Observation {
            tag: tag.into(),
            time_s,
            readings: Readings::Ranges(Vec::new()),
        }
    }

    #[test]
    fn state_follows_only_rising_times() {
        let mut tracks = Tracks::new(Filtering::On);
        tracks.store(&seen("a", Some(5.0)), 1);
        assert_eq!(tracks.take(&seen("a", None)), None);
        assert_eq!(tracks.take(&seen("a", Some(7.0))), Some((1, 2.0)));
        tracks.store(&seen("a", Some(7.0)), 2);
        assert_eq!(tracks.take(&seen("a", Some(0.0))), None);
    }

    #[test]
    fn passing_tags_do_not_push_out_a_regular() {
        let mut tracks = Tracks::new(Filtering::On);
        let regular = seen("regular", Some(0.0));
        for number in 0..3 * MAX_TAGS {
            if number % 1000 == 0 {
                assert_eq!(tracks.take(&regular).is_some(), number > 0);
                tracks.store(&regular, ());
            }
            tracks.store(&seen(&number.to_string(), Some(0.0)), ());
        }
        assert!(tracks.by_tag.len() <= MAX_TAGS);
    }
}
