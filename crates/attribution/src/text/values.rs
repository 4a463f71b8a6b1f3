//! Numbers, quantities, dates and times, read by value.

use std::ops::Range;

use regex::Captures;

use super::pattern;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const MONTH: &str = r"(?<month>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)";
const SMALL: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = [
    "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety",
];

/// Each unit's spellings (the first is its name), its dimension, and its size in that dimension.
/// Months and days are separate dimensions, since a month has no fixed length.
const UNITS: &[(&str, &str, f64)] = &[
    ("second seconds sec secs", "s", 1.0),
    ("millisecond milliseconds ms", "s", 0.001),
    ("minute minutes min mins", "s", 60.0),
    ("hour hours hr hrs h", "s", 3600.0),
    ("day days", "s", 86_400.0),
    ("week weeks", "s", 604_800.0),
    ("month months", "month", 1.0),
    ("year years yr yrs", "month", 12.0),
    ("decade decades", "month", 120.0),
    (
        "millimetre millimetres millimeter millimeters mm",
        "m",
        0.001,
    ),
    (
        "centimetre centimetres centimeter centimeters cm",
        "m",
        0.01,
    ),
    ("metre metres meter meters m", "m", 1.0),
    ("kilometre kilometres kilometer kilometers km", "m", 1000.0),
    ("inch inches", "m", 0.0254),
    ("foot feet ft", "m", 0.3048),
    ("mile miles mi", "m", 1609.344),
    ("milligram milligrams mg", "g", 0.001),
    ("gram grams g", "g", 1.0),
    ("kilogram kilograms kilo kilos kg", "g", 1000.0),
    ("tonne tonnes", "g", 1e6),
    ("ounce ounces oz", "g", 28.349_523_125),
    ("pound pounds lb lbs", "g", 453.592_37),
    (
        "millilitre millilitres milliliter milliliters ml",
        "l",
        0.001,
    ),
    ("litre litres liter liters l", "l", 1.0),
    ("kilobyte kilobytes kb", "byte", 1e3),
    ("megabyte megabytes mb", "byte", 1e6),
    ("gigabyte gigabytes gb", "byte", 1e9),
    ("terabyte terabytes tb", "byte", 1e12),
    ("watt watts w", "watt", 1.0),
    ("kilowatt kilowatts kw", "watt", 1e3),
    ("percent %", "percent", 1.0),
    ("dollar dollars usd $", "dollar", 1.0),
    ("cent cents", "dollar", 0.01),
    ("euro euros eur €", "euro", 1.0),
    ("sterling gbp £", "sterling", 1.0),
    ("yen jpy ¥", "yen", 1.0),
    ("rupee rupees inr ₹", "rupee", 1.0),
];

pattern!(
    ISO_DATE,
    r"^(?<year>[0-9]{4})[-/](?<month>[01][0-9])[-/](?<day>[0-3][0-9])(?:T[0-9:.]+Z?)?"
);
pattern!(
    MONTH_FIRST,
    &format!(
        r"(?i)^{MONTH}\.? (?<day>[0-3]?[0-9])(?:st|nd|rd|th)?(?: ?,? (?<year>[12][0-9]{{3}}))?(?-u:\b)"
    )
);
pattern!(
    DAY_FIRST,
    &format!(
        r"^(?<day>[0-3]?[0-9])(?:st|nd|rd|th)? (?:of )?{MONTH}(?:,? (?<year>[12][0-9]{{3}}))?(?-u:\b)"
    )
);
pattern!(
    TIME,
    r"(?i)^(?<hour>[0-2]?[0-9])(?:(?::(?<minute>[0-5]?[0-9]))? ?(?<half>[ap])(?:\.m\.|\.?m(?-u:\b))|:(?<clock>[0-5][0-9]|0)(?::[0-5][0-9])?(?-u:\b))"
);
pattern!(
    DIGITS,
    r"^(?:[0-9]{1,3}(?:,[0-9]{3})+(?-u:\b)|[0-9]+)(?:\.[0-9]+)?"
);
pattern!(SUFFIX, r"^[ -]?(per cent|[A-Za-z]+|[%€$£])");

/// A stretch of text that stands for a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Value {
    pub(crate) bytes: Range<usize>,
    /// The same for every way to write the value: "two years" and "24 months".
    pub(crate) key: String,
    /// Its numbers in digits, with its unit's or its month's name.
    pub(crate) parts: Vec<String>,
    /// Whether it is an amount of some unit.
    pub(crate) measured: bool,
}

/// The value that begins with the word at `start`, if any.
pub(crate) fn value_at(text: &str, start: usize, word: &str) -> Option<Value> {
    let rest = &text[start..];
    let numeric = word.starts_with(|c: char| c.is_ascii_digit());
    let found = if numeric {
        let date = ISO_DATE.captures(rest).or_else(|| DAY_FIRST.captures(rest));
        date.and_then(|found| read_date(&found, start))
            .or_else(|| read_time(&TIME.captures(rest)?, start))
    } else if month_number(word).is_some() && word.starts_with(char::is_uppercase) {
        read_date(&MONTH_FIRST.captures(rest)?, start)
    } else {
        None
    };
    found.or_else(|| read_quantity(text, start, numeric))
}

fn month_number(name: &str) -> Option<usize> {
    let starts = |month: &&str| {
        month
            .get(..name.len())
            .is_some_and(|m| m.eq_ignore_ascii_case(name))
    };
    (name.len() >= 3)
        .then(|| MONTHS.iter().position(starts))?
        .map(|index| index + 1)
}

fn read_date(found: &Captures, start: usize) -> Option<Value> {
    let month = &found["month"];
    let month = month.parse().ok().or_else(|| month_number(month))?;
    let day: u32 = found["day"].parse().ok()?;
    let mut parts = vec![
        day.to_string(),
        (*MONTHS.get(month.checked_sub(1)?)?).to_owned(),
    ];
    parts.extend(found.name("year").map(|year| year.as_str().to_owned()));
    Some(Value {
        bytes: start..start + found[0].len(),
        key: parts.join(" "),
        parts,
        measured: false,
    })
}

fn read_time(found: &Captures, start: usize) -> Option<Value> {
    let mut hour: u32 = found["hour"].parse().ok()?;
    let minute = found.name("minute").or_else(|| found.name("clock"));
    let minute: u32 = minute.map_or(Some(0), |minute| minute.as_str().parse().ok())?;
    if let Some(half) = found.name("half") {
        hour = hour % 12
            + if half.as_str().eq_ignore_ascii_case("p") {
                12
            } else {
                0
            };
    }
    let key = format!("{}:{minute:02}", hour % 24);
    Some(Value {
        bytes: start..start + found[0].len(),
        parts: vec![key.clone()],
        key,
        measured: false,
    })
}

fn read_quantity(text: &str, mut start: usize, numeric: bool) -> Option<Value> {
    let (mut number, length) = if numeric {
        let digits = DIGITS.find(&text[start..])?.as_str();
        // Long identifiers lose digits as floats, and leading zeros mark a code.
        let code = digits.len() > 2 && digits.starts_with('0') && !digits.contains('.');
        if code || digits.bytes().filter(u8::is_ascii_digit).count() > 14 {
            return None;
        }
        (digits.replace(',', "").parse::<f64>().ok()?, digits.len())
    } else {
        spelled_number(&text[start..])?
    };
    let mut end = start + length;
    let mut unit = None;
    if let Some(symbol) = text[..start]
        .chars()
        .next_back()
        .filter(|c| "$€£¥₹".contains(*c))
    {
        start -= symbol.len_utf8();
        unit = find_unit(symbol.encode_utf8(&mut [0; 4]));
    }
    if let Some(before) = text[..start].strip_suffix('-')
        && (before.is_empty() || before.ends_with([' ', '(']))
        && numeric
    {
        (number, start) = (-number, start - 1);
    }
    while let Some(suffix) = SUFFIX.captures(&text[end..]) {
        let attached = suffix[0].len() == suffix[1].len();
        let word = suffix[1].to_lowercase().replace(' ', "");
        let money = unit.is_some();
        let factor = match word.as_str() {
            "k" if attached && (money || &suffix[1] == "k") => Some(1e3),
            "m" if attached && money => Some(1e6),
            "b" if attached && money => Some(1e9),
            "st" | "nd" | "rd" | "th" if attached => Some(1.0),
            other => scale(other),
        };
        if let Some(factor) = factor {
            number *= factor;
            end += suffix[0].len();
            continue;
        }
        // "5G" is not five grams.
        if let Some(named) = find_unit(&word).filter(|_| &suffix[1] != "G")
            && unit.is_none_or(|symbol| symbol == named)
        {
            unit = Some(named);
            end += suffix[0].len();
        }
        break;
    }
    let after = &text[end..];
    let dotted = after
        .strip_prefix('.')
        .is_some_and(|a| a.starts_with(|c: char| c.is_ascii_digit()));
    if dotted || after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
        return None;
    }
    let mut parts = vec![decimal(number)];
    let mut key = decimal(number);
    if let Some(&(names, dimension, size)) = unit {
        parts.extend(names.split(' ').next().map(str::to_owned));
        key = format!("{} {dimension}", decimal(number * size));
    }
    Some(Value {
        bytes: start..end,
        key,
        parts,
        measured: unit.is_some(),
    })
}

fn find_unit(word: &str) -> Option<&'static (&'static str, &'static str, f64)> {
    UNITS
        .iter()
        .find(|(names, ..)| names.split(' ').any(|name| name == word))
}

fn scale(word: &str) -> Option<f64> {
    match word {
        "dozen" => Some(12.0),
        "hundred" => Some(1e2),
        "thousand" => Some(1e3),
        "million" => Some(1e6),
        "billion" | "bn" => Some(1e9),
        "trillion" => Some(1e12),
        _ => None,
    }
}

/// A number in words at the start of the text, and its length in bytes.
fn spelled_number(text: &str) -> Option<(f64, usize)> {
    let (mut total, mut group, mut end, mut offset) = (0.0, 0.0, 0, 0);
    // The next word must be below this to belong: "twenty five" is one number, "five six" two.
    let mut room = 100.0;
    loop {
        let rest = &text[offset..];
        let word = &rest[..rest.bytes().take_while(u8::is_ascii_alphabetic).count()];
        let among = |names: &[&str]| {
            names
                .iter()
                .position(|name| name.eq_ignore_ascii_case(word))
        };
        let small = among(&SMALL).or_else(|| among(&TENS).map(|tens| tens * 10 + 20));
        match (
            small.map(|small| small as f64),
            scale(word).filter(|_| end > 0),
        ) {
            (Some(small), _) if small < room => {
                group += small;
                room = if small >= 20.0 { 10.0 } else { 0.0 };
                end = offset + word.len();
            }
            (_, Some(factor)) => {
                group *= factor;
                if factor >= 1e3 {
                    total += std::mem::take(&mut group);
                }
                room = 100.0;
                end = offset + word.len();
            }
            _ if word == "and" && end == offset.saturating_sub(1) && end > 0 && room == 100.0 => {}
            _ => break,
        }
        offset += word.len();
        if !text[offset..].starts_with([' ', '-']) {
            break;
        }
        offset += 1;
    }
    let pronoun = end == 3 && total + group == 1.0 && text[end..].starts_with(" of");
    (end > 0 && !pronoun).then_some((total + group, end))
}

fn decimal(number: f64) -> String {
    // Rounding to 14 digits removes what binary arithmetic adds to 1.1 * 1000.
    let rounded: f64 = format!("{number:.13e}").parse().unwrap_or(number);
    rounded.to_string()
}
