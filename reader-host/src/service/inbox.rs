//! Where posted observations wait for the pipeline's thread.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::ingest::inputs::Post;

/// The most observations of one request.
pub const MOST_PER_REQUEST: usize = 50_000;
/// Beyond this many, senders are told to wait.
const MOST_WAITING: usize = 2 * MOST_PER_REQUEST;
/// The pipeline turns to its other inputs once it has taken this many.
const TAKEN_AT_ONCE: usize = 2000;

/// An empty request takes room too.
fn size(post: &Post) -> usize {
    post.parts.len().max(1)
}

/// A bounded queue of requests, with their total size.
#[derive(Default)]
pub struct Inbox(Mutex<(VecDeque<Post>, usize)>);

impl Inbox {
    /// Says whether there was room for it.
    pub fn add(&self, post: Post) -> bool {
        let (posts, waiting) = &mut *self.0.lock();
        let has_room = *waiting + size(&post) <= MOST_WAITING;
        if has_room {
            *waiting += size(&post);
            posts.push_back(post);
        }
        has_room
    }

    /// The oldest requests.
    pub fn take(&self) -> Vec<Post> {
        let (posts, waiting) = &mut *self.0.lock();
        let (mut taken, before) = (Vec::new(), *waiting);
        while before - *waiting < TAKEN_AT_ONCE
            && let Some(post) = posts.pop_front()
        {
            *waiting -= size(&post);
            taken.push(post);
        }
        taken
    }

    /// All requests. There is no room for more afterwards.
    pub fn close(&self) -> Vec<Post> {
        std::mem::replace(&mut *self.0.lock(), (VecDeque::new(), MOST_WAITING))
            .0
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_inbox_refuses_until_the_pipeline_has_taken_some() {
        let inbox = Inbox::default();
        let post = || Post {
            layout: Default::default(),
            parts: Vec::new(),
            bytes: 0,
        };
        assert_eq!(
            (0..).take_while(|_| inbox.add(post())).count(),
            MOST_WAITING
        );
        assert_eq!(inbox.take().len(), TAKEN_AT_ONCE);
        assert!(inbox.add(post()));
        assert_eq!(inbox.close().len(), MOST_WAITING - TAKEN_AT_ONCE + 1);
        assert!(!inbox.add(post()));
    }
}
