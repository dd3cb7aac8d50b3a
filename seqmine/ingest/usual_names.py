"""The names that columns usually have in each role."""

import re
from functools import lru_cache

from seqmine.ingest.values.text import plain_name

_ID = "(id|no|num|number|nr|nummer|key|code|ref|uid|uuid|uniqueid|identifier)"
_PERSON = "(customer|cust|client|cliente|member|household|shopper|buyer|patient|student|case|kunden?)"
_PRODUCT = "(item|product|prod|article|artikel|produkt|produit|producto|activity|sku)"
_EVENT = "(invoice|order|transaction|trans|txn|purchase|event|sales?|complete|created|visit|bestell)"
_WHEN = "(date|time|timestamp|datetime|datum)"
_SOLD = "(ordered|sold|purchased|bought|billed|invoiced|shipped|delivered|units|pcs)"
_USUAL = {
    "customer": {
        f"{_PERSON}{_ID}?|id{_PERSON}|caseconceptname": 5,
        f"(user|visitor|account|person|subscriber|loyaltycard|loyalty){_ID}?": 4,
        f"(session|sequence|seq|trace){_ID}|session|sid": 3,
        f"({_PERSON}|user)?email(address)?|({_PERSON}|user)name": 1,
    },
    "time": {
        # A customer's own dates, lengths of time, and words that only end like a date.
        ".*(birth|geburt|signup|registration|expir|timezone|timespent|timetaken|timeon(page|site)).*": 0,
        ".*(dwell|response|lead|wait|life|cycle|processing|elapsed|pageload)time.*|(lastup|candi|man)date": 0,
        f"{_EVENT}?({_WHEN}|ts)(utc)?|{_EVENT}(at|on|dt)|timetimestamp|timeframe|tdat|fecha": 5,
        "zeit(punkt|stempel)?": 5,
        f".*{_WHEN}(utc)?|{_WHEN}(?!s$|s[^t]).*|day|when|uhrzeit|(paid|placed|occurred|ordered|purchased)(at|on)": 3,
        "week|month|period|step|position|seq|sequence|order(number|no|num)?|t|eid": 1,
    },
    "item": {
        f"{_PRODUCT}{_ID}?|(stock|material){_ID}|id{_PRODUCT}|upc|ean|gtin|asin|barcode|conceptname": 5,
        "items|stock|material": 4,
        f"(line)?{_PRODUCT}(name|description|desc|title)|lineitem(sku)?|description|event(name|type)?|action": 3,
        "page|url|category|(product|item)(category|type)": 1,
    },
    "quantity": {
        "((line)?item|line|order|invoice|purchase|product|sales?|net)?(quantity|qty)(ordered|sold)?": 5,
        f"(total|{_SOLD})?(quantity|qty){_SOLD}?": 3,
        "menge|anzahl|stück(zahl)?|quantit[eéà]|quantidade|cantidad|aantal|qté": 5,
        f"units{_SOLD}?|pieces|pcs": 3,
    },
    "label": {f"(line)?{_PRODUCT}(name|description|desc|title)|description|bezeichnung": 5},
    "value": {"(sales|line|net)(value|total|amount)|value|amount|revenue|sales|umsatz|betrag": 5},
    "price": {"(unit|item|lineitem)?price|preis": 5},
    "order": {
        f"(sales|purchase)?(order|invoice|basket|receipt|bill|bestell(ung)?|auftrags?|rechnungs?|beleg|bon){_ID}": 5,
        f"id(order|invoice)|order|invoice|receipt|basket|bestellung|(checkout|cart){_ID}": 3,
        f"(transaction|trans|txn|sale|purchase){_ID}": 1,
    },
    # What follows are not options. They tell what a column holds.
    "title": {"title|(listing|variant|service|plan|course)(name|title)": 5},
    "staff": {".*(cashier|clerk|staff|employee|agent|seller|salesperson|admin|createdby|terminal).*": 5},
    "device": {f".*(user|visitor|device|anonymous|cookie|browser|distinct|amplitude).*{_ID}": 5},
    "event": {
        "(event|action|behaviou?r|interaction)(name|type)?|activitytype": 5,
        "type|kind|.*(event|action)": 1,
    },
    "activity": {f"(activity|event|task|step|action)({_ID}|name|type)?|conceptname": 5},
    "page": {"(page|screen)(name|title|path|url)?|url|path|.*(status|state|stage)": 5},
    "status": {
        "(order|payment|transaction|txn|charge|financial|invoice|purchase|sales?|booking|line|item)(status|state)": 5,
        "(payment|transaction|txn|charge)(result|outcome)|(bestell|zahlungs|auftrags|fulfill?ment)status": 5,
        "status(code|name)?|state|result|outcome|statut|estado|stato": 3,
    },
    "claim": {
        f"claim.*|.*claim{_ID}|(diagnosis|procedure|cpt|hcpcs|icd[0-9]*|ndc|drg|patient|policy){_ID}?|insurer": 5
    },
    "cancelled": {"(is|was)?(cancell?ed|void(ed)?)(flag)?": 5},
    "succeeded": {"(is|was|payment)?(paid|success(ful)?|succeeded)": 5},
    "lifecycle": {
        "lifecycle(transition|state|status)?|transition": 5,
        "eventtype|status|state|phase|stage": 1,
    },
    "step": {f".*(step|seq|sequence|position|pos|order|index|rank|line|row|{_ID})": 5},
    "steps": {"events|steps|actions|activities|pages|states|clicks|visits|baskets|itemsets": 5},
    "sequence": {".*(sequences?|seq|paths?|journeys?|traces?|history|route|clickstream)": 5},
}
"""How likely each name is. Two columns within one point of the best are a question."""
_ABBREVIATED_TIME = re.compile(r"[\W_](ts|dt)$", re.IGNORECASE)
_WRAPPERS = re.compile(
    r"^((data|results?|records|rows|orders?|transactions|events|customers)\.)+", re.IGNORECASE
)
_LINES = re.compile(r"^((line|order)?_?(items|lines)|products)\.", re.IGNORECASE)
"""What a nested key may begin with: the list of records, and an order's list of lines."""


@lru_cache(maxsize=1 << 12)
def likelihood(name: str, role: str) -> int:
    """From 0, for a name that doesn't fit the role, to 5.

    >>> [likelihood(name, "time") for name in ("InvoiceDate", "click_ts", "units", "birth_date")]
    [5, 3, 0, 0]
    """
    inner = _WRAPPERS.sub("", _ABBREVIATED_TIME.sub("timestamp", name))
    spellings = map(plain_name, {name, inner, _LINES.sub("", inner), _LINES.sub("item", inner)})
    return max(
        next((score for pattern, score in _USUAL[role].items() if re.fullmatch(pattern, spelling)), 0)
        for spelling in spellings
    )
