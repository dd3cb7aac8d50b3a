import gzip
from itertools import pairwise
from random import Random

import pytest

from seqmine import InputError
from seqmine.execution.resources import Resources
from seqmine.ingest.formats.spmf import read_spmf

TWO_THREADS = Resources(2, 1 << 40)


def read(tmp_path, content, name="a.spmf"):
    (tmp_path / name).write_bytes(content)
    return read_spmf(tmp_path / name, TWO_THREADS)


def plain(sequences):
    histories, ids = sequences.parts[0].histories, sequences.items.ids.to_pylist()
    baskets = [
        [ids[code] for code in histories.items[start:stop]] for start, stop in pairwise(histories.item_starts)
    ]
    return [baskets[start:stop] for start, stop in pairwise(histories.basket_starts)]


@pytest.mark.parametrize(
    "content",
    [
        b"7 007 -1 10 -1 -2\n7 -1 -2\n",
        b"\xef\xbb\xbf007 7 7 -1 10 -1 -2\r\n\r\n7 -1 -2",
        b"# a note\r@CONVERTED\r  7\t007  -1 10 -2 \r-2\r7 -1 -1 -2\r",
    ],
)
def test_files_as_they_are_saved(tmp_path, content):
    expected = [[["007", "7"], ["10"]], [["7"]]]
    assert plain(read(tmp_path, content)) == expected
    assert plain(read(tmp_path, gzip.compress(content), "a.spmf.gz")) == expected


def test_many_items_long_ids_and_long_baskets(tmp_path):
    random = Random(0)
    names = [str(random.getrandbits(random.choice([8, 26, 27, 40, 53, 90]))) for _ in range(60_000)]
    names += [f"12345678{'9' * n}" for n in range(20)] * 50
    customers = [
        [random.choices(names, k=random.choice([1, 1, 3, 20, 300])) for _ in range(random.randint(1, 4))]
        for _ in range(900)
    ]
    lines = ("".join(" ".join(basket) + " -1 " for basket in customer) + "-2\n" for customer in customers)
    expected = [[sorted(set(basket)) for basket in customer] for customer in customers]
    assert plain(read(tmp_path, "".join(lines).encode())) == expected


def test_item_lines_give_labels(tmp_path):
    items = read(tmp_path, "@ITEM=1=Käse, alt\n1 -1 2 -1 -2\n".encode()).items
    assert items.names.to_pylist() == ["Käse, alt", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1 -1 -2\n1 -1 2", "line 2, .*doesn't end with -2"),
        (b"1 -1 -2 3 -1 -2\n", "line 1, .*something follows -2"),
        (b"1 -1 -2\r\n\r\n1 -3 -2\r\n", "line 3, .*negative"),
        (b"<0> 1 -1 2 -1 -2\n", "lacks its one time"),
        (b"K\xe4se -1 -2\n", "not UTF-8"),
        (b"\n# nothing\n", "no sequences"),
        (b"", "no sequences"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_cut_off_archive_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read a\.spmf\.gz"):
        read(tmp_path, gzip.compress(b"1 -1 -2\n" * 100)[:-9], "a.spmf.gz")


@pytest.mark.parametrize("spelling", ["caf\xe9", "cafe\u0301"])
def test_an_accented_item_is_spelled_as_in_a_table(tmp_path, spelling):
    assert plain(read(tmp_path, f"{spelling} -1 -2\n".encode())) == [[["caf\xe9"]]]
