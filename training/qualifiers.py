"""Generates turns in which a fact is bounded, rounded, asked about, hedged or out of date."""

from random import Random

from everyday import DOMAINS, Flag
from traps import filler, invent, name, sentence
from turns import CONTRADICTED, NEITHER, NOT_SUPPORTED, SUPPORTED, Row, turn

COUNTED = (
    "the {n} stadium holds {v} spectators / {n} employs {v} people / the {n} library has {v} books"
    " / the {n} tunnel is {v} metres long / {n} has {v} residents / the {n} grant is worth {v} dollars"
    " / the {n} festival drew {v} visitors / {n} sold {v} copies / the {n} trail climbs {v} feet"
)
RANGED = (
    "repairs take {v} days / the course lasts {v} weeks / the tour takes {v} hours"
    " / seeds sprout in {v} days / an appeal takes {v} months / the dough rests for {v} minutes"
)
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def choose(random: Random, stated: str, options: list[tuple[str, list[int]]]) -> Row:
    sentences = [stated, *filler(random)]
    random.shuffle(sentences)
    claim, labels = random.choice(options)
    return turn("qualifiers", [" ".join(sentences)], sentence(claim), labels)


def compared(random: Random) -> Row:
    """An exact figure, and a claim that rounds or bounds it."""
    template, subject, unit = random.choice(COUNTED.split(" / ")), name(random), 10 ** random.randint(1, 4)
    rounded = random.randint(3, 7) * unit
    exact, lower, higher = rounded + random.randint(1, unit // 5), rounded - unit, rounded + random.randint(1, 2) * unit

    def say(words: str, amount: int) -> str:
        return template.format(n=subject, v=f"{words} {amount:,}".strip())

    over, under = random.choice(["more than", "over", "at least"]), random.choice(["fewer than", "less than", "under"])
    about = random.choice(["about", "around", "roughly", "approximately"])
    options = [
        (say(about, rounded), SUPPORTED),
        (say(over, random.choice([rounded, lower])), SUPPORTED),
        (say(under, higher), SUPPORTED),
        (say(about, rounded * random.choice([2, 3, 10])), CONTRADICTED),
        (say(over, higher), CONTRADICTED),
        (say(under, random.choice([rounded, lower])), CONTRADICTED),
    ]
    return choose(random, sentence(say("", exact)), options)


def ranged(random: Random) -> Row:
    template, low = random.choice(RANGED.split(" / ")), random.randint(2, 9)
    high = low + random.randint(2, 6)
    spans = [f"{low}-{high}", f"{low} to {high}", f"between {low} and {high}"]
    options = [
        (random.choice(spans), SUPPORTED),
        (f"{random.choice(['up to', 'at most', 'no more than'])} {high}", SUPPORTED),
        (f"at least {low}", SUPPORTED),
        (str(high + random.randint(2, 20)), CONTRADICTED),
        (f"{low + 5} to {high + 7}", CONTRADICTED),
        (f"at least {high + 2}", CONTRADICTED),
    ]
    stated = sentence(template.format(v=random.choice(spans)))
    return choose(random, stated, [(template.format(v=words), labels) for words, labels in options])


def hours(random: Random) -> Row:
    place = f"the {random.choice(['bakery', 'gallery', 'pool', 'help desk', 'pharmacy', 'park'])}"
    opens, closes = f"{random.randint(6, 11)}{random.choice(['am', ' am', ':30 am'])}", f"{random.randint(2, 10)} pm"
    first, last = random.randint(0, 1), random.randint(4, 5)
    days = f"{DAYS[first]} {random.choice(['to', 'through'])} {DAYS[last]}"
    forms = [
        f"{place} opens {days}, {opens} to {closes}",
        f"{place} is open from {opens} until {closes}, {days}",
        f"hours of {place}: {days}, {opens} - {closes}",
    ]
    options = [
        (f"{place} opens at {opens}", SUPPORTED),
        (f"{place} closes at {closes}", SUPPORTED),
        (f"{place} is open on {DAYS[random.randint(first, last)]}s", SUPPORTED),
        (f"{place} opens at {closes}", CONTRADICTED),
        (f"{place} closes at 11 pm", CONTRADICTED),
        (f"{place} is open on Sundays", NOT_SUPPORTED),
    ]
    return choose(random, sentence(random.choice(forms)), options)


def framed(random: Random) -> Row:
    """Evidence that has a claim's words, and may or may not assert them."""
    domain = random.choice(DOMAINS)
    subject = f"the {random.choice([name(random), *domain.variants])} {random.choice(domain.nouns)}"
    about = random.choice(domain.flags) if random.random() < 0.4 else random.choice(domain.attributes)
    fact = invent(random, subject, about)
    said, other, question = fact.say(random), fact.altered(random).say(random), about.question.format(s=subject)
    doubts = ["it is not known whether", "a customer asked if", "please check whether", "nobody has confirmed that"]
    cases = [
        (sentence(f"{random.choice(doubts)} {said}"), NEITHER),
        (sentence(f"{random.choice(['it is not true that', 'some wrongly believe that'])} {said}"), NOT_SUPPORTED),
        (f"{random.choice(['Old policy', 'Previously', 'Until last year'])}: {said}. Now {other}.", CONTRADICTED),
        (f"{random.choice(['Old policy', 'Previously', 'Until last year'])}: {other}. Now {said}.", SUPPORTED),
        (
            sentence(f"{random.choice(['we can confirm that', 'please note that', 'the manual says'])} {said}"),
            SUPPORTED,
        ),
        (f"{question} {sentence(said)}", SUPPORTED),
    ]
    if isinstance(about, Flag):
        answers = [("Yes.", "No."), ("No.", "Yes.")][not fact.value]
        cases += [
            (question, NEITHER),
            (f"{question} {answers[0]}", SUPPORTED),
            (f"{question} {answers[1]}", CONTRADICTED),
        ] * 2
    stated, labels = random.choice(cases)
    return choose(random, stated, [(fact.say(random), labels)])


def generate(random: Random, count: int) -> list[Row]:
    return [make(random) for make in random.choices([compared, ranged, hours, framed], [30, 15, 15, 40], k=count)]
