"""The vocabulary of the generated traps: invented things, and ways to state facts about them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Attribute:
    """In its templates `{s}` is the subject and `{v}` the value."""

    field: str
    # A unit to draw an amount of, a kind of value, or the choices themselves joined by "|".
    values: str
    question: str
    phrasings: tuple[str, ...]


@dataclass(frozen=True)
class Flag:
    """Something that a subject has or lacks. Each phrasing follows the subject."""

    field: str
    question: str
    yes: tuple[str, ...]
    no: tuple[str, ...]


@dataclass(frozen=True)
class Domain:
    nouns: tuple[str, ...]
    # Words that tell two subjects apart, where no name does.
    variants: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    flags: tuple[Flag, ...]


def attribute(field: str, values: str, question: str, phrasings: str) -> Attribute:
    return Attribute(field, values, question, tuple(phrasings.split(" / ")))


def flag(field: str, question: str, yes: str, no: str) -> Flag:
    return Flag(field, question, tuple(yes.split(" / ")), tuple(no.split(" / ")))


def domain(nouns: str, variants: str, *facts: Attribute | Flag) -> Domain:
    return Domain(
        tuple(nouns.split()),
        tuple(variants.split()),
        tuple(fact for fact in facts if isinstance(fact, Attribute)),
        tuple(fact for fact in facts if isinstance(fact, Flag)),
    )


# fmt: off
DOMAINS = (
    domain(
        "blender toaster drill laptop camera speaker heater printer scooter vacuum monitor router",
        "compact large older newer cordless refurbished",
        attribute("warranty", "years", "How long is the warranty on {s}?",
            "{s} has a warranty of {v} / the warranty on {s} lasts {v} / {s}'s warranty lasts {v}"
            " / {s} is guaranteed for {v} / {s} is covered by a warranty for {v}"),
        attribute("price", "money", "How much does {s} cost?",
            "{s} costs {v} / {s} is priced at {v} / the price of {s} is {v} / {s} sells for {v}"),
        attribute("weight", "kg", "How much does {s} weigh?",
            "{s} weighs {v} / the weight of {s} is {v} / {s} has a weight of {v}"),
        attribute("battery_life", "hours", "How long does the battery of {s} last?",
            "{s}'s battery lasts {v} / {s} runs for {v} on a charge"
            " / {s} has a battery life of {v}"),
        attribute("color", "black|white|red|blue|green|silver", "What color is {s}?",
            "{s} is {v} / {s} comes only in {v} / the color of {s} is {v}"),
        attribute("made_in", "place", "Where is {s} made?",
            "{s} is made in {v} / {s} is manufactured in {v} / a factory in {v} builds {s}"),
        flag("in_stock", "Is {s} in stock?", "is in stock / is available now",
            "is out of stock / is not in stock / is sold out"),
        flag("waterproof", "Is {s} waterproof?", "is waterproof", "is not waterproof"),
    ),
    domain(
        "plan subscription membership tier package licence",
        "basic premium standard business family student annual",
        attribute("monthly_price", "money", "How much is {s}?",
            "{s} costs {v} a month / {s} is {v} per month / the monthly fee for {s} is {v}"
            " / we charge {v} a month for {s} / {s} now costs {v} per month"),
        attribute("storage", "GB", "How much storage does {s} include?",
            "{s} includes {v} of storage / {s} comes with {v} of storage"
            " / storage on {s} is limited to {v}"),
        attribute("max_users", "count", "How many users does {s} allow?",
            "{s} allows up to {v} users / {s} supports a maximum of {v} users"
            " / up to {v} people can use {s}"),
        attribute("refund_window", "days", "How long do I have to get a refund on {s}?",
            "{s} can be refunded within {v} / refunds for {s} are accepted within {v}"
            " / you have {v} to get your money back on {s} / the refund window for {s} is {v}"),
        attribute("trial", "days", "How long is the trial of {s}?",
            "{s} has a free trial of {v} / the trial of {s} lasts {v}"
            " / you can try {s} free for {v}"),
        flag("phone_support", "Does {s} include phone support?",
            "includes phone support / comes with support by phone",
            "does not include phone support / has no phone support / excludes phone support"),
        flag("auto_renew", "Does {s} renew automatically?", "renews automatically",
            "does not renew automatically / must be renewed by hand"),
    ),
    domain(
        "train bus shuttle flight coach tram boat",
        "morning evening express local northbound southbound",
        attribute("capacity", "count", "How many passengers does {s} carry?",
            "{s} carries {v} passengers / {s} has room for {v} passengers / {s} seats {v} people"),
        attribute("departure", "time", "When does {s} leave?",
            "{s} leaves at {v} / {s} departs at {v} / the departure time of {s} is {v}"),
        attribute("duration", "minutes", "How long does {s} take?",
            "{s} takes {v} / the journey on {s} lasts {v} / a trip on {s} takes {v}"),
        attribute("fare", "money", "What is the fare on {s}?",
            "a ticket for {s} costs {v} / the fare on {s} is {v} / {s} charges {v} a ticket"),
        attribute("destination", "place", "Where does {s} go?",
            "{s} goes to {v} / {s} terminates at {v} / the destination of {s} is {v}"),
        flag("bikes_allowed", "Does {s} allow bikes?", "allows bikes / accepts bicycles",
            "does not allow bikes / bans bicycles"),
    ),
    domain(
        "museum hotel library clinic cafe gym store office",
        "downtown airport main northern southern riverside",
        attribute("opens", "time", "When does {s} open?",
            "{s} opens at {v} / {s} is open from {v} / opening time at {s} is {v}"),
        attribute("closes", "time", "When does {s} close?",
            "{s} closes at {v} / {s} is open until {v} / {s} shuts at {v}"),
        attribute("closed_on", "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday",
            "Which day is {s} closed?", "{s} is closed on {v} / {s}'s one closing day is {v}"),
        attribute("founded", "year", "When was {s} founded?",
            "{s} was founded in {v} / {s} was established in {v} / {s} dates from {v}"),
        attribute("manager", "person", "Who manages {s}?",
            "{s} is managed by {v} / {v} manages {s} / the manager of {s} is {v}"),
        attribute("city", "place", "Where is {s}?", "{s} is in {v} / {s} is located in {v}"),
        flag("parking", "Does {s} have parking?", "has parking / offers parking",
            "has no parking / does not offer parking"),
        flag("pets_allowed", "Does {s} allow pets?", "allows pets / welcomes pets",
            "does not allow pets / prohibits pets"),
    ),
    domain(
        "API service endpoint cluster gateway database",
        "staging production public internal legacy",
        attribute("rate_limit", "count", "What is the rate limit of {s}?",
            "{s} allows {v} requests per minute / {s} is limited to {v} requests a minute"
            " / the rate limit of {s} is {v} requests per minute"),
        attribute("timeout", "seconds", "What is the timeout of {s}?",
            "{s} times out after {v} / the timeout of {s} is {v}"),
        attribute("retention", "days", "How long does {s} keep logs?",
            "{s} keeps logs for {v} / logs of {s} are retained for {v}"
            " / {s} deletes its logs after {v}"),
        attribute("released", "date", "When was {s} released?",
            "{s} was released on {v} / {s} launched on {v} / the release date of {s} is {v}"),
        flag("encrypted", "Is {s} encrypted?", "is encrypted / uses encryption",
            "is not encrypted / is unencrypted"),
    ),
    domain(
        "loan account policy card mortgage",
        "fixed variable joint personal corporate",
        attribute("interest_rate", "percent", "What is the interest rate on {s}?",
            "{s} has an interest rate of {v} / interest on {s} is {v} / {s} carries {v} interest"),
        attribute("annual_fee", "money", "What is the annual fee for {s}?",
            "{s} has an annual fee of {v} / the yearly fee for {s} is {v} / {s} costs {v} a year"),
        attribute("expires", "date", "When does {s} expire?",
            "{s} expires on {v} / {s} is valid until {v} / the expiry date of {s} is {v}"),
        attribute("notice_period", "weeks", "How much notice does {s} need?",
            "closing {s} requires {v} of notice / the notice period for {s} is {v}"),
        flag("transferable", "Is {s} transferable?", "is transferable / can be transferred",
            "is not transferable / cannot be transferred"),
    ),
    domain(
        "tablet syrup vaccine ointment supplement",
        "adult pediatric generic stronger",
        attribute("dose", "mg", "What is the dose of {s}?",
            "the dose of {s} is {v} / {s} is given in doses of {v} / one dose of {s} is {v}"),
        attribute("shelf_life", "months", "How long does {s} keep?",
            "{s} keeps for {v} / {s} has a shelf life of {v} / {s} can be stored for {v}"),
        flag("prescription", "Does {s} need a prescription?",
            "needs a prescription / is sold only on prescription",
            "needs no prescription / is sold without a prescription"),
    ),
)

# Short facts whose subject is a plain noun: what it is, what it measures, and ways to say so.
TERMS = (
    ("years", "{s} lasts {v} / {s} runs for {v} / {s} is valid for {v} / {s} ends after {v}",
        ("the warranty|the lease|the contract|the licence|the permit|the certificate|the battery"
        "|the extended warranty|the passport")),
    ("days", "{s} takes {v} / {s} is completed in {v} / allow {v} for {s} / {s} usually takes {v}",
        ("shipping|a refund|a repair|approval|installation|express delivery|standard delivery"
        "|a bank transfer|verification")),
    ("money", "{s} is {v} / {s} costs {v} / we charge {v} for {s} / {s} comes to {v}",
        ("the late fee|the deposit|delivery|a replacement card|the cancellation fee|parking"
        "|breakfast|a day pass|the setup fee")),
    ("time", "{s} is at {v} / {s} starts at {v} / {s} begins at {v}",
        "check-in|boarding|the tour|dinner|the lecture|the backup|registration"),
)

# The states that a thing passes through, of which it is in one at a time, and ways to say each.
LIFECYCLES = {
    "order": {
        "processing": "is being processed / is still processing",
        "packed": "is packed / has been packed",
        "shipped": "has shipped / has been shipped / was shipped / is on its way",
        "cancelled": "was cancelled / has been cancelled",
    },
    "parcel": {
        "in_transit": "is in transit / is on its way",
        "delivered": "was delivered / has been delivered / has arrived",
        "lost": "was lost / has been lost",
        "label_created": "has a label created",
    },
    "refund": {
        "pending": "is pending / is still waiting for a decision",
        "approved": "was approved / has been approved",
        "rejected": "was rejected / has been declined",
    },
    "ticket": {
        "open": "is open / is still open",
        "closed": "is closed / has been closed",
    },
    "payment": {
        "succeeded": "succeeded / went through / was successful",
        "failed": "failed / did not go through",
        "scheduled": "is scheduled",
    },
    "booking": {
        "confirmed": "is confirmed / has been confirmed",
        "waitlisted": "is on the waiting list / is waitlisted",
        "cancelled": "was cancelled / is cancelled",
    },
    "account": {
        "active": "is active",
        "suspended": "is suspended / has been suspended",
        "deleted": "was deleted / has been deleted",
    },
    "invoice": {
        "paid": "is paid / has been paid",
        "overdue": "is overdue / is past due",
        "draft": "is a draft",
    },
}

# Relations that hold one way only, in the active and the passive.
RELATIONS = (
    ("acquired", "was acquired by"), ("hired", "was hired by"), ("defeated", "was defeated by"),
    ("sued", "was sued by"), ("owns", "is owned by"), ("replaced", "was replaced by"),
    ("supervises", "reports to"), ("lent money to", "borrowed money from"),
    ("is older than", "is younger than"), ("is larger than", "is smaller than"),
    ("arrived before", "arrived after"), ("sold the site to", "bought the site from"),
    ("is cheaper than", "is more expensive than"), ("trained", "was trained by"),
)

FILLERS = (
    "Contact our team if anything is unclear.", "Prices include tax.",
    "This page was last reviewed in the spring.", "Terms and conditions apply.",
    "We have been in business for {n} years.", "Our help desk answers within {n} hours.",
    "See section {n} for details.", "Gift cards do not expire.",
)
# fmt: on
