"""What the synthetic shop sells, to whom, and the journeys planted in it."""

from typing import NamedTuple


class Category(NamedTuple):
    department: str
    name: str
    popularity: float
    """Of its first product; the later ones sell less and less."""
    prices: dict[str, float]


class PlantedJourney(NamedTuple):
    steps: tuple[tuple[str, ...], ...]
    share: float
    """Of all customers, those who take the first step."""
    days: tuple[int, int]
    """Least and most between steps."""


# fmt: off
CATEGORIES = (
    Category("food", "dairy", 10, {"milk": 1.2, "eggs": 2.8, "cheese": 4.5, "yogurt": 1.6, "butter": 2.9}),
    Category("food", "bakery", 7, {"bread": 2.2, "croissant": 1.1, "bagels": 2.4, "mince pies": 3.0}),
    Category("food", "produce", 6, {"bananas": 1.3, "apples": 2.1, "strawberries": 3.5, "tomatoes": 1.9,
                                    "potatoes": 1.7, "pumpkin": 2.5}),
    Category("food", "pantry", 4, {"pasta": 1.4, "rice": 2.0, "olive oil": 7.5, "cereal": 3.2, "honey": 4.8}),
    Category("food", "drinks", 4, {"tea": 2.7, "juice": 2.3, "wine": 9.0, "oat milk": 1.9, "kombucha": 3.1}),
    Category("food", "treats", 4, {"chocolate": 2.0, "ice cream": 4.2, "crisps": 1.5, "popcorn": 1.8}),
    Category("home", "cleaning", 2, {"detergent": 8.0, "dish soap": 2.1, "sponges": 1.6, "bin bags": 3.3}),
    Category("home", "decor", 1.5, {"candles": 6.0, "fairy lights": 12.0, "cushion": 15.0, "vase": 18.0}),
    Category("home", "coffee", 0.4, {"coffee beans": 9.5, "descaler": 6.5, "grinder": 45.0,
                                     "espresso maker": 129.0}),
    Category("home", "decorating", 0.3, {"paint": 24.0, "brushes": 7.0, "picture frame": 11.0}),
    Category("home", "office", 0.6, {"notebook": 3.5, "paper": 5.5, "ink": 22.0, "printer": 89.0}),
    Category("outdoors", "camping", 0.3, {"fuel": 6.0, "lantern": 19.0, "stove": 39.0, "sleeping bag": 59.0,
                                          "tent": 149.0}),
    Category("outdoors", "garden", 1, {"seeds": 2.5, "compost": 6.0, "charcoal": 8.5, "gloves": 5.0}),
    Category("outdoors", "sport", 0.5, {"socks": 8.0, "water bottle": 12.0, "running shoes": 79.0,
                                        "fitness watch": 119.0}),
    Category("care", "toiletries", 2, {"shampoo": 3.9, "toothpaste": 2.4, "sunscreen": 8.9, "tissues": 1.4}),
    Category("care", "baby", 0.5, {"wipes": 2.2, "nappies": 9.9, "baby food": 1.3, "cot": 139.0}),
    Category("care", "pets", 0.8, {"dog food": 14.0, "cat food": 9.0, "chew toy": 5.5, "dog bed": 35.0}),
)
# fmt: on

SEGMENTS = {
    "family": (0.4, {"dairy": 1.4, "baby": 3.0, "cleaning": 1.6, "treats": 1.3}),
    "single": (0.3, {"drinks": 1.6, "sport": 2.5, "coffee": 2.0, "baby": 0.1}),
    "student": (0.15, {"pantry": 2.0, "treats": 2.0, "office": 3.0, "baby": 0.1, "garden": 0.2}),
    "retired": (0.15, {"garden": 4.0, "bakery": 1.5, "pets": 2.0, "baby": 0.2}),
}
"""Each segment's share of customers, and how much more than others it buys of some categories."""

SEASONS = {
    "seeds": (95, 30),
    "compost": (115, 35),
    "strawberries": (170, 30),
    "sunscreen": (190, 35),
    "charcoal": (195, 40),
    "ice cream": (200, 55),
    "pumpkin": (298, 14),
    "fairy lights": (335, 20),
    "mince pies": (345, 14),
    "tissues": (20, 60),
}
"""The day of the year on which a product peaks, and the spread around it in days."""

LAUNCHES = {"oat milk": 120, "kombucha": 230, "popcorn": 180}
"""The day of the year on which a product first sells."""

JOURNEYS = (
    PlantedJourney((("tent",), ("stove", "fuel")), 0.14, (2, 13)),
    PlantedJourney((("espresso maker",), ("grinder",), ("descaler",)), 0.13, (5, 28)),
    PlantedJourney((("printer",), ("ink",)), 0.11, (10, 30)),
    PlantedJourney((("paint", "brushes"), ("picture frame",)), 0.10, (1, 7)),
    PlantedJourney((("cot",), ("nappies",), ("baby food",)), 0.11, (3, 25)),
    PlantedJourney((("running shoes",), ("fitness watch",)), 0.09, (3, 14)),
)
