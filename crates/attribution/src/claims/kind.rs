//! Tells statements of fact from the talk around them.

use super::ClaimKind;
use super::grammar::{has_verb, subject};
use crate::text::pattern;
use crate::text::terms::{TermKind, terms};

// Openings that add nothing to the fact that follows them.
pattern!(
    PREAMBLE,
    r"(?xi)^(?:
        (?:sure|certainly|of\ course|absolutely|okay|ok|well|hi|hello|hey|thanks|yes|no|great\ question|good\ news
          |unfortunately|sadly|however|additionally|also|furthermore|moreover|overall|in\ addition|finally
          |in\ summary|in\ conclusion|in\ short|therefore|actually|as\ an\ ai(?:\ language\ model|\ assistant)?)\s?[,:!—]\s*
      | (?:based\ on|according\ to|as\ (?:stated|mentioned|described|noted)\ in|from)\ (?:the\ |our\ |my\ |these\ )?
        (?:(?:given|provided|available|above|retrieved|structured|three)\ )*
        (?:passages?|documents?|context|information|data|text|sources?|article|records|search\ results)
        (?:[\ ,0-9&]|and\b|provided|given|above|available|in\ the\ passages?)*[,:]\s*
      | (?:the\ )?(?:passages?|documents?|sources?|article|context)(?:[\ ,0-9]|and\b|also)*\ (?:states?|says?|mentions?|notes?|explains?)\ that\s+
      | (?:(?:i'm|i\ am|we're|we\ are)\ (?:so\ |very\ |really\ )?)?(?:sorry|afraid|(?:i|we)\ apologi[sz]e|(?:my\ )?apologies)
        (?:(?:\ (?:for|about|to\ hear)\ [^,;]{1,60})?\s?[,;:—]\s*(?:but\ )?|\ but\ |\ to\ (?:say|tell\ you|inform\ you)(?:\ that|,)?\ |\ that\ )
      | (?:i'm|i\ am)\ afraid\s+
      | (?:i'm|i\ am|we're|we\ are)\ (?:happy|glad|pleased)\ to\ (?:say|confirm|report|tell\ you|inform\ you|let\ you\ know)(?:\ that)?\s+
      | (?:please\ )?(?:note|be\ aware|keep\ in\ mind|remember)(?:\ that\ |[:,]\s*)
      | it(?:'s|\ is)\ (?:important\ to\ note|worth\ noting)\ that\s+
      | i\ (?:can\ (?:confirm|tell\ you|see|say)|believe|think|found|see)(?:\ that)?\s+
      | (?:final\ )?answer:\s*
    )"
);

// Greetings, refusals, hand-offs, and talk about the answer itself.
pattern!(
    TALK,
    r"(?xi)^(?:
        (?:hi|hello|hey|dear|greetings|welcome(?:\ back)?|good\ (?:morning|afternoon|evening|luck)|goodbye|bye|cheers|(?:best|kind)\ regards|sincerely)(?:,?\ \w+){0,2}\W*$
      | (?:sure(?:\ thing)?|certainly|of\ course|absolutely|okay|ok|great|perfect|got\ it|understood|no\ problem|no\ worries|enjoy|alright|all\ right|my\ pleasure|you're\ (?:very\ )?welcome|you\ are\ welcome)\W*$
      | (?:thanks(?:\W*$|[,:;!]|\ (?:for|so|a|again|very)\b)|thank\ you|sorry|apologies|my\ apologies|welcome\ to|hope\ (?:this|that|you)|happy\ to\ (?:help|assist)|glad\ (?:to|i|you)|have\ an?\ \w+\ (?:day|evening|weekend|one|trip))
      | (?:that's|that\ is|what|this\ is)?\ ?(?:an?\ )?(?:great|good|excellent|interesting)\ question
      | (?:i|we)(?:'m|'re|\ am|\ are)\ (?:so\ |very\ |really\ |always\ |just\ )?(?:sorry|(?:happy|glad)\ (?:to\ (?:help|assist|hear|answer|explain|look|check|be)|you|i|we|that|it)|here\ to|not\ (?:sure|certain))\b
      | i(?:'m|\ am)\ (?:unable|not\ able|an?\ (?:ai|assistant|language\ model|virtual)|transferring|connecting|going\ to)\b
      | i\ (?:cannot|can't|can\ not|couldn't|could\ not|won't|don't|do\ not|didn't\ find|did\ not\ find|was\ unable|wasn't\ able|have\ no\ (?:information|access|way)|can\ help|can\ assist|recommend\ (?:contacting|checking|consulting|reaching)|suggest\ (?:contacting|checking|consulting))\b
      | (?:i|we)\ (?:hope|apologi[sz]e|understand|appreciate)\b
      | (?:i'd|i\ would|we'd)\ (?:be\ (?:happy|glad)|recommend\ (?:contacting|checking|consulting|reaching)|need)\b
      | (?:i'll|i\ will)\ (?:now\ )?(?:check|look|transfer|connect|pass|forward|escalate|hand|put\ you|help|try|need|get|be\ happy|do\ my|explain|answer)\b
      | (?:let\ me|let's|let\ us\ know|please\ (?:let|hold|wait|provide|clarify|tell|share)|feel\ free|(?:don't|do\ not)\ hesitate|one\ moment|unable\ to\ (?:answer|provide|find))\b
      | (?:if|should)\ you\ (?:have|need|require|would\ like|want)\ (?:any|more|further|additional|other|anything)\b
      | (?:for\ [^,]{1,50},\ )?(?:please\ )?(?:(?:contact|consult)\ (?:us|our|the|an?|your|them|with|support|customer|sales|(?-i:[A-Z])\w*)|reach\ out|get\ in\ touch)\b
      | (?:the\ |these\ |this\ )?(?:(?:given|provided|available|retrieved)\ )?(?:passages?|documents?|context|sources?|text|information)(?:[\ ,0-9]|and\b|provided|given)*\ (?:do(?:es)?\ not|don't|doesn't)\ (?:\w+ly\ )?(?:provide|contain|mention|specify|say|include|give|offer|state|address|discuss)
      | there\ is\ (?:no|not\ enough|insufficient)\ (?:\w+\ )?(?:information|mention)\b
      | (?:sources?|references?|citations?|word\ count)\s?:
      | https?://\S+$
    )"
);
pattern!(
    INTRODUCTION,
    r"(?i)^(?:here(?:'s| is| are)|below (?:is|are)|the following (?:is|are))\b"
);

// Where talk gives way to a statement: "I can't check that, but the fee is $5."
pattern!(
    TURN,
    r"(?i)(?:,? but |[;:—] ?| [-–] |,? because |, (?:as|since|although|though) |(?:,|sorry) (?<keep>the |your |our |it ))(?:however, )?"
);

// Where a statement gives way to a question: "The fee is $5, shall I go ahead?"
pattern!(
    TRAILING_QUESTION,
    r"(?i)(?:[,;] | ?[—–] ?| - )(?:so |but |and )?(?:(?:would|do|did|can|could|shall|should|may|is|does) (?:you|i|we|that|there)|okay|ok|right)\b"
);

// Words whose meaning depends on who is speaking, to whom, and when.
pattern!(
    SITUATED,
    r"(?x)(?-u:\b)(?:
        (?i:your|yours|my|today|tomorrow|yesterday|tonight|you(?:'ve|'re|\ are|\ were|\ have|\ had|\ owe|\ paid|\ ordered|'ll\ be|\ will\ be))
      | (?i:(?:the|this|that)\ (?:order|ticket|parcel|package|payment|refund|booking|reservation|account|invoice|request|appointment|shipment|delivery|file|job|build|meeting|customer|user|patient|balance)\ (?:is|was|has|had|will))
    )(?-u:\b)
    | ^(?i:i|it|its|they|their|he|his|she|her|this|that|these|those|both|we(?:'ve|\ have\ \w+ed))(?-u:\b)"
);

/// The part of a sentence that states something, if any part does.
pub(super) fn fact(sentence: &str) -> Option<&str> {
    let mut rest = sentence;
    // A few turns are enough for real sentences, and keep the work linear for others.
    for _ in 0..8 {
        if let Some(preamble) = PREAMBLE.find(rest).filter(|found| found.end() < rest.len()) {
            rest = &rest[preamble.end()..];
        } else if is_talk(rest) {
            let turn = TURN.captures(rest)?;
            let start = turn
                .name("keep")
                .map_or(turn.get(0)?.end(), |kept| kept.start());
            rest = &rest[start..];
            if !has_verb(rest) && !has_number(rest) {
                return None;
            }
        } else {
            break;
        }
    }
    let asks = rest
        .trim_end_matches([')', '*'])
        .ends_with(['?', '？', '؟']);
    if asks {
        let stated = &rest[..TRAILING_QUESTION.find(rest)?.start()];
        return (subject(stated).is_some() && has_verb(stated)).then_some(stated);
    }
    rest.contains(char::is_alphanumeric).then_some(rest)
}

fn is_talk(text: &str) -> bool {
    // "Contact us on 555 0100" hands off, but the number in it can be wrong.
    let gives_details = || {
        let lower = text.to_lowercase();
        let invites = ["contact", "reach", "feel free"]
            .iter()
            .any(|word| lower.contains(word));
        invites && (text.contains('@') || has_number(text))
    };
    INTRODUCTION.is_match(text) || TALK.is_match(text) && !gives_details()
}

pub(super) fn has_number(text: &str) -> bool {
    terms(text).iter().any(|term| term.kind == TermKind::Number)
}

/// Whether a resolved statement means the same in every scope.
pub(super) fn kind_of(statement: &str) -> ClaimKind {
    let bare = || {
        let content = terms(statement).len();
        content < 2 || content < 3 && !has_verb(statement) && statement.is_ascii()
    };
    if SITUATED.is_match(statement) || bare() {
        ClaimKind::Contextual
    } else {
        ClaimKind::SelfContained
    }
}
