"""Imported once by the process from which the timed ones fork, so that Python's times leave out start-up."""

import pandas  # noqa: F401

import benchmarks.wide.timing  # noqa: F401
import seqmine.flows.mining

seqmine.mine([[["a"], ["b"]]] * 2).measured()
