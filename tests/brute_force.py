"""Sequential pattern mining straight from the definitions. It shares no code with seqmine.

A customer is a list of (time, set of items). A pattern is a tuple of sorted tuples of items.
"""

import math
from itertools import combinations, pairwise


def parse_customers(text):
    """`a,b c@5 | a`: a bar between customers, a space between baskets. Time is the position unless given."""
    customers = []
    for history in text.split("|"):
        baskets = [word.partition("@") for word in history.split()]
        customers.append(
            [(int(time or n), set(items.split(","))) for n, (items, _, time) in enumerate(baskets)]
        )
    return customers


def spell(pattern):
    return ">".join(",".join(basket) for basket in pattern)


def supports(customer, pattern, min_gap=0, max_gap=math.inf, max_span=math.inf, max_skip=math.inf):
    """Whether any occurrence fits."""

    def fits(step, after, began):
        if step == len(pattern):
            return True
        for index in range(after + 1, len(customer)):
            time, items = customer[index]
            if not items.issuperset(pattern[step]):
                continue
            if step and not (min_gap <= time - customer[after][0] <= max_gap and time - began <= max_span):
                continue
            if step and index - after - 1 > max_skip:
                break
            if fits(step + 1, index, began if step else time):
                return True
        return False

    return fits(0, -1, None)


def utility(customer, values, pattern, min_gap=0, max_gap=math.inf, max_span=math.inf, max_skip=math.inf):
    """The value of the customer's most valuable occurrence, or None. `values` has {item: value} for each basket."""
    worths = [
        sum(values[index][item] for index, step in zip(indexes, pattern, strict=True) for item in step)
        for indexes in combinations(range(len(customer)), len(pattern))
        if all(customer[index][1].issuperset(step) for index, step in zip(indexes, pattern, strict=True))
        and customer[indexes[-1]][0] - customer[indexes[0]][0] <= max_span
        and all(
            min_gap <= customer[later][0] - customer[earlier][0] <= max_gap
            and later - earlier - 1 <= max_skip
            for earlier, later in pairwise(indexes)
        )
    ]
    return max(worths, default=None)


def count(customers, pattern, weights=None, **gaps):
    weights = weights or [1] * len(customers)
    return sum(
        weight
        for customer, weight in zip(customers, weights, strict=True)
        if supports(customer, pattern, **gaps)
    )


def within(small, large):
    remaining = iter(large)
    return all(any(set(basket) <= set(other) for other in remaining) for basket in small)


def frequent(customers, min_count, weights=None, max_length=math.inf, max_items=math.inf, **gaps):
    """Grows patterns at the end only: under every constraint, a frequent pattern's prefix is frequent."""
    itemsets = {
        subset
        for customer in customers
        for _, items in customer
        for size in range(1, len(items) + 1)
        for subset in combinations(sorted(items), size)
    }
    itemsets = [itemset for itemset in itemsets if count(customers, (itemset,), weights) >= min_count]
    found, prefixes = {}, [()]
    while prefixes:
        prefix = prefixes.pop()
        for pattern in ((*prefix, itemset) for itemset in itemsets):
            if len(pattern) <= max_length and sum(map(len, pattern)) <= max_items:
                total = count(customers, pattern, weights, **gaps)
                if total >= min_count:
                    found[pattern] = total
                    prefixes.append(pattern)
    return found


def mine(
    customers,
    min_count=None,
    top_k=None,
    patterns="maximal",
    min_length=1,
    include=None,
    exclude=(),
    contains=(),
    starts_with=None,
    ends_with=None,
    **limits,
):
    """Gives {pattern: count} and the threshold."""
    mined = [
        [
            (time, {item for item in items if item in (include or items) and item not in exclude})
            for time, items in customer
        ]
        for customer in customers
    ]
    passing = {
        pattern: total
        for pattern, total in frequent(mined, min_count or 2, **limits).items()
        if len(pattern) >= min_length
        and all(any(item in basket for basket in pattern) for item in contains)
        and (not starts_with or set(starts_with) & set(pattern[0]))
        and (not ends_with or set(ends_with) & set(pattern[-1]))
    }
    if top_k:
        min_count = sorted(passing.values(), reverse=True)[top_k - 1] if len(passing) >= top_k else 2
        passing = {pattern: total for pattern, total in passing.items() if total >= min_count}
    if patterns == "all":
        return passing, min_count
    standing = {
        pattern: total
        for pattern, total in passing.items()
        if not any(
            other != pattern and (patterns == "maximal" or other_total == total) and within(pattern, other)
            for other, other_total in passing.items()
        )
    }
    return standing, min_count
