//! A claim's confidence, from the log-probabilities of the answer's tokens.

use std::ops::Range;

use memchr::memmem;

use crate::TokenLogprob;

/// Servers report this for a token whose probability they did not measure.
const UNMEASURED: f64 = -9999.0;
/// Rounding can leave a certain token just over zero. Anything higher is a logit.
const HIGHEST_LOGPROB: f64 = 1e-3;

/// An answer's tokens, aligned on bytes because a character can span several.
pub(super) struct Tokens<'a> {
    answer: &'a str,
    tokens: &'a [TokenLogprob],
    bytes: Vec<u8>,
    /// Where each token starts in `bytes`.
    starts: Vec<usize>,
    /// Where the answer starts in `bytes`, if the tokens spell all of it.
    offset: Option<usize>,
    /// Where the last claim that was searched for ended.
    searched_to: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn align(answer: &'a str, tokens: &'a [TokenLogprob]) -> Self {
        let are_logits = tokens.iter().any(|token| token.logprob > HIGHEST_LOGPROB);
        let tokens = if are_logits { &[] } else { tokens };
        let (mut bytes, mut starts) = (Vec::new(), Vec::new());
        for token in tokens {
            starts.push(bytes.len());
            let exact = token.bytes.as_deref().filter(|bytes| !bytes.is_empty());
            bytes.extend(exact.unwrap_or(token.token.as_bytes()));
        }
        // Reasoning tokens can come first, and can rehearse the answer.
        let offset = match bytes.starts_with(answer.as_bytes()) {
            true => Some(0),
            false => memmem::rfind(&bytes, answer.as_bytes()),
        };
        Self {
            answer,
            tokens,
            bytes,
            starts,
            offset,
            searched_to: 0,
        }
    }

    /// The probability of the least likely token of a claim. Claims are asked for in order.
    pub(super) fn confidence(&mut self, claim: &Range<usize>) -> Option<f64> {
        let start = match self.offset {
            Some(offset) => offset + claim.start,
            None => {
                let text = self.answer[claim.clone()].as_bytes();
                let start = self.searched_to + memmem::find(&self.bytes[self.searched_to..], text)?;
                self.searched_to = start + text.len();
                start
            }
        };
        let first = self
            .starts
            .partition_point(|&token| token <= start)
            .checked_sub(1)?;
        let past = self
            .starts
            .partition_point(|&token| token < start + claim.len());
        let logprobs = self
            .tokens
            .get(first..past)?
            .iter()
            .map(|token| token.logprob);
        let least = logprobs
            .filter(|&logprob| logprob > UNMEASURED)
            .reduce(f64::min)?;
        Some(least.exp().min(1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn confidences(
        answer: &str,
        tokens: &[(&[u8], f64)],
        claims: &[Range<usize>],
    ) -> Vec<Option<f64>> {
        let token = |&(bytes, logprob): &(&[u8], f64)| TokenLogprob {
            token: "?".into(),
            logprob,
            bytes: Some(bytes.to_vec()),
        };
        let tokens: Vec<_> = tokens.iter().map(token).collect();
        let mut tokens = Tokens::align(answer, &tokens);
        claims
            .iter()
            .map(|claim| {
                tokens
                    .confidence(claim)
                    .map(|p| (p.ln() * 10.0).round() / 10.0)
            })
            .collect()
    }

    #[test]
    fn each_claim_takes_its_own_least_likely_token() {
        let tokens = [
            (&b"Caf\xc3"[..], -0.1),
            (b"\xa9.", -0.5),
            (b" Tea", -2.0),
            (b".", -0.2),
            (b"", -7.0),
        ];
        assert_eq!(
            confidences("Café. Tea.", &tokens, &[0..6, 7..11]),
            [Some(-0.5), Some(-2.0)]
        );
    }

    #[test]
    fn reasoning_and_unmeasured_tokens_are_left_out() {
        let tokens = [
            (&b"Hm: A. B."[..], -5.0),
            (b"A", -9999.0),
            (b".", -0.3),
            (b" B.", -9999.0),
        ];
        assert_eq!(
            confidences("A. B.", &tokens, &[0..2, 3..5]),
            [Some(-0.3), None]
        );
    }

    #[test]
    fn tokens_that_spell_only_some_claims_serve_only_those() {
        assert_eq!(
            confidences("A. B.", &[(b" B.", -0.4)], &[0..2, 3..5]),
            [None, Some(-0.4)]
        );
    }

    #[test]
    fn logits_are_no_signal() {
        assert_eq!(
            confidences("A. B.", &[(b"A.", 12.0), (b" B.", -1.0)], &[0..2, 3..5]),
            [None, None]
        );
    }
}
