use std::collections::{BTreeSet, HashMap};

/// How long a waiting belief keeps its place without being stated again.
const PATIENCE_MS: i64 = 60_000;
/// The most beliefs that hold a place. One that finds no room asks again when restated.
const MAX_WAITING: usize = 100_000;

/// A token bucket for audits that serves the longest-waiting belief first.
///
/// Audits run when a belief is stated, so the bucket cannot hand a token to the head of
/// the queue. It holds one back for each belief that has waited longer than the asker.
#[derive(Debug)]
pub struct Budget {
    per_second: f64,
    tokens: f64,
    refilled_ms: i64,
    /// Waiting beliefs, by when they became due.
    queue: BTreeSet<(i64, String)>,
    places: HashMap<String, Place>,
}

#[derive(Debug)]
struct Place {
    due_since_ms: i64,
    asked_ms: i64,
}

impl Budget {
    /// A budget that starts with one second's worth of audits.
    pub fn new(per_second: f64, now_ms: i64) -> Self {
        Self {
            per_second,
            tokens: per_second.max(1.0),
            refilled_ms: now_ms,
            queue: BTreeSet::new(),
            places: HashMap::new(),
        }
    }

    /// Takes a token for `belief` if it is its turn.
    ///
    /// `due_since_ms` is when an earlier statement first left it waiting. A belief with none
    /// takes no place in the queue, since most beliefs are never stated twice.
    pub fn admit(&mut self, belief: &str, due_since_ms: Option<i64>, now_ms: i64) -> bool {
        self.leave(belief);
        // The extra token is the head's: a full bucket serves anyone rather than spill.
        let capacity = self.per_second.max(1.0) + f64::from(!self.queue.is_empty());
        let elapsed_seconds = (now_ms - self.refilled_ms).max(0) as f64 / 1000.0;
        self.tokens = capacity.min(self.tokens + elapsed_seconds * self.per_second);
        self.refilled_ms = now_ms;

        let place = (due_since_ms.unwrap_or(i64::MAX), belief.to_owned());
        let ahead = self.count_ahead(&place, capacity as usize - 1, now_ms);
        if self.tokens >= ahead as f64 + 1.0 {
            self.tokens -= 1.0;
            return true;
        }
        if let Some(due_since_ms) = due_since_ms
            && self.places.len() < MAX_WAITING
        {
            let asked_ms = now_ms;
            self.places.insert(
                belief.to_owned(),
                Place {
                    due_since_ms,
                    asked_ms,
                },
            );
            self.queue.insert(place);
        }
        false
    }

    /// Counts up to `most` beliefs ahead of `place`, and drops those that stopped asking.
    fn count_ahead(&mut self, place: &(i64, String), most: usize, now_ms: i64) -> usize {
        let mut ahead = 0;
        let mut gone = Vec::new();
        for (_, belief) in self.queue.range(..place) {
            if ahead == most {
                break;
            }
            if now_ms - self.places[belief].asked_ms > PATIENCE_MS {
                gone.push(belief.clone());
            } else {
                ahead += 1;
            }
        }
        for belief in gone {
            self.leave(&belief);
        }
        ahead
    }

    fn leave(&mut self, belief: &str) {
        if let Some((belief, place)) = self.places.remove_entry(belief) {
            self.queue.remove(&(place.due_since_ms, belief));
        }
    }
}
