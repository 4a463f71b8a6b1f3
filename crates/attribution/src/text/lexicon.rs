//! The closed word lists of English that the rules rely on. All are in lower case.

use std::collections::HashSet;
use std::sync::LazyLock;

type Words = LazyLock<HashSet<&'static str>>;

fn words(list: &'static str) -> HashSet<&'static str> {
    list.split_whitespace().collect()
}

/// Words that carry no content of their own.
pub(crate) static FUNCTION: Words = LazyLock::new(|| {
    words(
        "a an the this that these those it its they them their theirs he him his she her hers we us \
         our ours you your yours i me my mine who whom whose which what when where why how there here \
         am is are was were be been being has have had having do does did doing will would shall \
         should can could may might must of in on at to for from by with as into onto about per via \
         and or but so if then than also too very just such both each any some other another while \
         because however therefore thus additionally furthermore moreover overall indeed actually \
         yes well itself themselves s",
    )
});

/// Other words that lead to a noun or a number, and are not verbs.
pub(crate) static LINKS: Words = LazyLock::new(|| {
    words(
        "above across after against along among around before behind below beneath beside between \
         beyond during except inside like near off outside over past since through throughout \
         toward towards under until up upon within without all half once twice times every almost \
         least most plus minus several few many",
    )
});

/// Words that reverse what is said.
pub(crate) static NEGATIONS: Words =
    LazyLock::new(|| words("no not never none neither nor cannot without nobody nothing nowhere"));

/// Verbs that open a yes-or-no question.
pub(crate) static AUXILIARIES: Words = LazyLock::new(|| {
    words(
        "am is are was were has have had do does did will would shall should can cannot could may \
         might must isn't aren't wasn't weren't hasn't haven't doesn't don't didn't won't can't",
    )
});

/// Common verbs that are seldom nouns, in forms that no suffix gives away.
pub(crate) static VERBS: Words = LazyLock::new(|| {
    words(
        "lasts costs takes comes offers provides includes contains covers carries holds weighs runs \
         opens closes starts begins ends requires allows supports uses makes gives gets goes serves \
         sells ships arrives leaves departs expires applies works means says seems remains becomes \
         receives accepts needs lies stands helps depends refers consists occurs operates features \
         take come provide include contain carry weigh require allow make give serve sell arrive \
         leave go get belong exist vary expire apply seem remain become receive accept depend consist occur operate cost \
         said made took came gave got went became began won lost wrote led left held grew ran sold \
         built found told met paid saw knew fell rose spent bought brought taught",
    )
});

/// Words after which a full stop does not end the sentence.
pub(crate) static ABBREVIATIONS: Words = LazyLock::new(|| {
    words(
        "mr mrs ms dr prof st mt ft gen gov sen rep lt col sgt capt rev hon pres vs cf approx dept \
         fig figs vol pp ca e.g i.e u.s u.k u.n ph.d",
    )
});

/// Abbreviations that end a sentence only when a capital follows.
pub(crate) static FINAL_ABBREVIATIONS: Words = LazyLock::new(|| {
    words(
        "etc inc ltd co corp jr sr no nos jan feb mar apr jun jul aug sep sept oct nov dec ave blvd \
         rd est min mins max hr hrs sec oz lb lbs tsp tbsp incl excl misc ext tel ref art al a.m p.m",
    )
});

/// Frequent words of other languages in the Latin script, which English does not share.
#[cfg(feature = "local-model")]
pub(crate) static FOREIGN: Words = LazyLock::new(|| {
    words(
        "der die das und ist sind nicht ein eine einen mit für von zu im dem den wird hat auf ihre \
         le la les des du est sont une et pour dans avec pas sur vous votre ans \
         el los las es una y por para con que del su se años \
         il di è che sono gli della anni não uma um os são em anos \
         het een van zijn niet voor jaar och är att för på og er ikke år \
         jest nie się na lat je bir ve için yang dan adalah untuk tahun",
    )
});
