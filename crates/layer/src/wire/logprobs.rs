//! Takes the logprobs that only we asked for out of a reply, leaving every other byte alone.

use serde::Deserialize;
use serde_json::value::RawValue;

/// Every place where Chat Completions or Responses puts logprobs, in a body or an event.
#[derive(Deserialize)]
struct Top<'a> {
    #[serde(borrow)]
    logprobs: Option<&'a RawValue>,
    choices: Option<Vec<Holder<'a>>>,
    part: Option<Holder<'a>>,
    item: Option<Item<'a>>,
    output: Option<Vec<Item<'a>>>,
    response: Option<Box<Top<'a>>>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow)]
    content: Option<Vec<Holder<'a>>>,
}

#[derive(Deserialize)]
struct Holder<'a> {
    #[serde(borrow)]
    logprobs: Option<&'a RawValue>,
}

impl<'a> Top<'a> {
    fn collect(self, found: &mut Vec<&'a RawValue>) {
        let items = self.output.into_iter().flatten().chain(self.item);
        let parts = items
            .filter_map(|item| item.content)
            .flatten()
            .chain(self.part);
        let holders = self.choices.into_iter().flatten().chain(parts);
        found.extend(
            holders
                .filter_map(|holder| holder.logprobs)
                .chain(self.logprobs),
        );
        if let Some(response) = self.response {
            response.collect(found);
        }
    }
}

/// The JSON without its logprobs, or `None` if it has none.
pub(crate) fn strip_logprobs(json: &[u8]) -> Option<Vec<u8>> {
    let mut found = Vec::new();
    serde_json::from_slice::<Top>(json)
        .ok()?
        .collect(&mut found);
    if found.is_empty() {
        return None;
    }
    // Raw values borrow from `json`, so their addresses say where they lie in it.
    let offset = |value: &RawValue| value.get().as_ptr().addr() - json.as_ptr().addr();
    found.sort_unstable_by_key(|value| offset(value));
    let mut stripped = Vec::new();
    let mut copied = 0;
    for value in found {
        stripped.extend_from_slice(&json[copied..offset(value)]);
        stripped.extend_from_slice(if value.get().starts_with('[') {
            b"[]"
        } else {
            b"null"
        });
        copied = offset(value) + value.get().len();
    }
    stripped.extend_from_slice(&json[copied..]);
    Some(stripped)
}
