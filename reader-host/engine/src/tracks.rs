//! Each tag's filter state, in a table of bounded size.

use hashlink::LruCache;

use crate::{Observation, Tag};

/// Beyond this many tags, the one seen longest ago starts afresh when it returns. It bounds the
/// memory that passing tags can take.
const MAX_TAGS: usize = 20_000;

/// Whether earlier observations may inform a fix. Later ones never do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filtering {
    /// Each tag is followed over time.
    On,
    /// Each observation is judged alone.
    Off,
}

/// What a filter remembers of each tag. With filtering off it remembers nothing.
pub(crate) struct Tracks<State> {
    filtering: Filtering,
    /// Each state with its time in seconds. Eviction ignores that, as each tag may keep its own
    /// clock.
    by_tag: LruCache<Tag, (State, f64)>,
}

impl<State> Tracks<State> {
    pub fn new(filtering: Filtering) -> Self {
        let by_tag = LruCache::new(MAX_TAGS);
        Self { filtering, by_tag }
    }

    /// The observation's time, if it is one that a filter may use.
    pub fn time_s(&self, observation: &Observation) -> Option<f64> {
        (observation.time_s).filter(|_| self.filtering == Filtering::On)
    }

    /// Takes out the tag's state, with the seconds since it was stored. A tag whose time has run
    /// backwards has restarted, and has none.
    pub fn take(&mut self, observation: &Observation) -> Option<(State, f64)> {
        let time_s = observation.time_s.filter(|_| !self.by_tag.is_empty())?;
        let (state, stored_s) = self.by_tag.remove(&observation.tag)?;
        (time_s >= stored_s).then_some((state, time_s - stored_s))
    }

    /// Whether less than `gap_s` has passed since the tag's state was stored.
    pub fn is_within(&self, observation: &Observation, gap_s: f64) -> bool {
        let stored = self.by_tag.peek(&observation.tag).zip(observation.time_s);
        stored.is_some_and(|((_, stored_s), time_s)| (0.0..gap_s).contains(&(time_s - stored_s)))
    }

    /// Keeps the tag's state as of this observation.
    pub fn store(&mut self, observation: &Observation, state: State) {
        if let Some(time_s) = self.time_s(observation) {
            self.by_tag.insert(observation.tag.clone(), (state, time_s));
        }
    }

    pub fn states_mut(&mut self) -> impl Iterator<Item = &mut State> {
        self.by_tag.iter_mut().map(|(_, (state, _))| state)
    }

    /// Adds the states of `other` that `convert` makes something of, each with its time, unless
    /// a later one is held.
    pub fn adopt<Other>(
        &mut self,
        other: &Tracks<Other>,
        convert: impl Fn(&Other) -> Option<State>,
    ) {
        for (tag, (state, time_s)) in &other.by_tag {
            let is_latest = self
                .by_tag
                .peek(tag)
                .is_none_or(|(_, held_s)| held_s <= time_s);
            if let Some(state) = convert(state).filter(|_| is_latest) {
                self.by_tag.insert(tag.clone(), (state, *time_s));
            }
        }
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
