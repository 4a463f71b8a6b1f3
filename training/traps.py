"""Generates turns for the mistakes that untrained models make on everyday facts."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from everyday import DOMAINS, FILLERS, LIFECYCLES, RELATIONS, TERMS, Attribute, Flag
from turns import CONTRADICTED, NEITHER, NOT_SUPPORTED, SUPPORTED, Row, turn

SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
MONTHS = "January February March April May June July August September October November December"
STARTS = "Al Bar Cor Dun El Fen Gal Hal Is Jor Kel Lum Mar Nor Os Pel Quin Ros Sel Tor Ul Ven Wes"
ENDS = "a by den dra ford ia ik in ley lo mar mont on ra sen ta ton vik wick"


def name(random: Random) -> str:
    return random.choice(STARTS.split()) + random.choice(ENDS.split())


def sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def draw(random: Random, kind: str) -> str:
    small, large = random.randint(2, 12), random.choice([5, 10, 15, 1]) * random.randint(3, 40)
    kinds = {
        "money": random.choice([f"${large}", f"${small}.99", f"€{large}", f"£{small}"]),
        "count": str(large),
        "percent": f"{small}.{random.randint(1, 9)}%",
        "time": f"{small}{random.choice(['', ':15', ':30'])} {random.choice(['am', 'pm'])}",
        "year": str(random.randint(1890, 2024)),
        "date": f"{random.choice(MONTHS.split())} {random.randint(1, 28)}, {2015 + small}",
        "place": name(random),
        "person": f"{name(random)} {name(random)}",
    }
    if "|" in kind:
        return random.choice(kind.split("|"))
    amount = random.choice([small, small, large]) if kind != "years" else small
    return kinds.get(kind, f"{amount} {kind}")


def another(random: Random, kind: str, value: str) -> str:
    """Mostly a new value, and sometimes the same number of another unit."""
    swaps = {"years": "months", "days": "weeks", "weeks": "days", "hours": "minutes", "mg": "g"}
    if kind in swaps and random.random() < 0.15:
        return value.replace(kind, swaps[kind])
    while (other := draw(random, kind)) == value:
        pass
    return other


def spell(random: Random, value: str) -> str:
    found = re.fullmatch(r"(\d+)( [a-z]{4,})", value)
    if found and int(found[1]) <= 12 and random.random() < 0.6:
        return SPELLED.split()[int(found[1])] + found[2]
    return value


@dataclass
class Fact:
    subject: str
    about: Attribute | Flag
    # None is a field that is there but unknown.
    value: str | bool | None

    def say(self, random: Random) -> str:
        if isinstance(self.about, Flag):
            phrasings = self.about.yes if self.value else self.about.no
            return f"{self.subject} {random.choice(phrasings)}"
        value = spell(random, str(self.value))
        return random.choice(self.about.phrasings).format(s=self.subject, v=value)

    def altered(self, random: Random) -> "Fact":
        if isinstance(self.about, Flag):
            return Fact(self.subject, self.about, not self.value)
        return Fact(self.subject, self.about, another(random, self.about.values, str(self.value)))


def invent(random: Random, subject: str, about: Attribute | Flag) -> Fact:
    value = random.random() < 0.5 if isinstance(about, Flag) else draw(random, about.values)
    return Fact(subject, about, value)


def filler(random: Random) -> list[str]:
    chosen = random.sample(FILLERS, random.choice([0, 0, 1, 2]))
    return [text.format(n=spell(random, str(random.randint(2, 12)))) for text in chosen]


def render(random: Random, facts: list[Fact]) -> list[Row]:
    """The facts as prose, titled passages, JSON or a table."""
    subjects = list(dict.fromkeys(fact.subject for fact in facts))
    known = [fact for fact in facts if fact.value is not None]
    records: list[Row] = [
        {"name": subject.removeprefix("the ")}
        | {fact.about.field: fact.value for fact in facts if fact.subject == subject}
        for subject in subjects
    ]
    style = random.random()
    if style < 0.2:
        return [{"text": json.dumps(records if len(records) > 1 else records[0])}]
    if style < 0.3:
        columns = list(dict.fromkeys(key for record in records for key in record))
        shown: dict[object, str] = {True: "yes", False: "no", None: ""}
        rows = [[column.replace("_", " ") for column in columns], ["---"] * len(columns)]
        rows += [[shown.get(r.get(c), str(r.get(c))) for c in columns] for r in records]
        return [{"text": "\n".join(f"| {' | '.join(row)} |" for row in rows)}]
    if style < 0.45:
        return [
            {
                "title": fact.subject.removeprefix("the "),
                "text": sentence(Fact(f"the {fact.subject.split()[-1]}", fact.about, fact.value).say(random)),
            }
            for fact in known
        ]
    sentences = [sentence(fact.say(random)) for fact in known] + filler(random)
    random.shuffle(sentences)
    return [{"text": text} for text in (sentences if style < 0.7 else [" ".join(sentences)])]


def catalogue(random: Random) -> Row:
    """A claim about one of several similar things."""
    domain = random.choice(DOMAINS)
    noun = random.choice(domain.nouns)
    subject, rival = random.choice(
        [
            [f"the {name(random)} {noun}", f"the {name(random)}s {noun}"],
            [f"the {variant} {noun}" for variant in random.sample(domain.variants, 2)],
            [f"the {variant.title()} {noun}" for variant in random.sample(domain.variants, 2)],
            [f"the {kind}" for kind in random.sample(domain.nouns, 2)],
            [f"the X{number} {noun}" for number in random.sample(range(100, 900, 50), 2)],
        ]
    )
    topics: list[Attribute | Flag] = [*domain.attributes, *domain.flags]
    first, second, third = random.sample(topics, 3)
    fact, extra = invent(random, subject, first), invent(random, subject, second)
    rivals = Fact(rival, first, fact.altered(random).value)
    facts = [fact] + [other for other in (extra, rivals) if random.random() < 0.45]
    claim, labels = fact, SUPPORTED
    trap = random.random()
    if trap < 0.24:
        claim, labels = Fact(subject, first, rivals.value), CONTRADICTED
    elif trap < 0.44:
        facts = [random.choice([rivals, Fact(rival, first, fact.value)])]
        facts += [extra] if random.random() < 0.3 else []
        labels = NEITHER
    elif trap < 0.54:
        facts, labels = [Fact(subject, first, None), extra], NEITHER
    evidence = render(random, facts)

    form = random.random()
    question = first.question.format(s=subject)
    if form < 0.15:
        bare = {True: "yes", False: "no"}[claim.value] if isinstance(claim.value, bool) else None
        answer = sentence(bare or spell(random, str(claim.value)))
        return turn("traps", evidence, answer, labels, question)
    words = claim.say(random)
    if form < 0.4 and labels == SUPPORTED:
        added, labels = invent(random, subject, third), NEITHER
        if extra in facts and random.random() < 0.85:
            true = random.random() < 0.65
            added, labels = (extra, SUPPORTED) if true else (extra.altered(random), CONTRADICTED)
        one, other = random.sample([words, added.say(random)], 2)
        shared = one.startswith(f"{subject} ") and other.startswith(f"{subject} ")
        words = f"{one} and {other.removeprefix(f'{subject} ') if shared else other}"
    return turn("traps", evidence, sentence(words), labels)


def term(random: Random) -> Row:
    """A short fact about a plain noun, against its twin, another value or another noun."""
    kind, phrasings, subjects = random.choice(TERMS)
    subject, rival = random.sample(subjects.split("|"), 2)
    value = draw(random, kind)
    other = another(random, kind, value)

    def say(subject: str, value: str) -> str:
        phrasing = random.choice(phrasings.split(" / "))
        return sentence(phrasing.format(s=subject, v=spell(random, value)))

    stated, labels = random.choice(
        [
            ([say(subject, value)], SUPPORTED),
            ([say(subject, value), say(rival, other)], SUPPORTED),
            ([say(subject, other)], CONTRADICTED),
            ([say(subject, other), say(rival, value)], CONTRADICTED),
            ([say(rival, value)], NEITHER),
            ([say(rival, other)], NEITHER),
        ]
    )
    if subject.split()[-1] == rival.split()[-1] and labels == NEITHER:
        labels = NOT_SUPPORTED
    stated += filler(random)
    random.shuffle(stated)
    return turn("traps", [" ".join(stated)], say(subject, value), labels)


def status(random: Random) -> Row:
    """A tool's result, and a claim about the state that it reports."""
    thing = random.choice(list(LIFECYCLES))
    states = LIFECYCLES[thing]
    actual, other = random.sample(list(states), 2)
    number = random.randint(100, 99999)
    record: Row = {random.choice([f"{thing}_id", "id", thing]): number}
    numbered = random.random() < 0.7
    record = (record if numbered else {}) | {random.choice(["status", "state"]): actual}
    if random.random() < 0.4:
        record |= random.choice([{"total": draw(random, "money")}, {f"{other}_at": None}])
    subject = random.choice([f"your {thing}", f"the {thing}", f"{thing} {number}"][: 2 + numbered])
    claimed, labels = random.choice([(actual, SUPPORTED), (other, CONTRADICTED)])
    evidence = json.dumps(record)
    trap = random.random()
    if trap < 0.12 and numbered:
        subject, labels = f"{thing} {number + random.randint(1, 50)}", NEITHER
    elif trap < 0.2:
        evidence, labels = json.dumps({f"{thing}_id": number, "status": None}), NEITHER
    elif trap < 0.4:
        evidence = sentence(f"{thing} {number} {random.choice(states[actual].split(' / '))}")
    answer = sentence(f"{subject} {random.choice(states[claimed].split(' / '))}")
    return turn("traps", [evidence], answer, labels)


def roles(random: Random) -> Row:
    """Who did what to whom."""
    one, other, third = (f"{name(random)}{suffix}" for suffix in random.sample(["", "s", "o"], 3))
    active, passive = random.choice(RELATIONS)
    tail = random.choice(["", f" in {draw(random, 'year')}"]) if active.endswith("ed") else ""

    def say(agent: str, patient: str) -> str:
        voices = [f"{agent} {active} {patient}{tail}", f"{patient} {passive} {agent}{tail}"]
        return sentence(random.choice(voices))

    answer, labels = random.choice(
        [
            (say(one, other), SUPPORTED),
            (say(one, other), SUPPORTED),
            (say(other, one), CONTRADICTED),
            (say(other, one), CONTRADICTED),
            (say(third, other), NOT_SUPPORTED),
        ]
    )
    return turn("traps", [" ".join([say(one, other), *filler(random)])], answer, labels)


def generate(random: Random, count: int) -> list[Row]:
    makers: list[Callable[[Random], Row]] = [catalogue, term, status, roles]
    return [make(random) for make in random.choices(makers, [62, 15, 14, 9], k=count)]
