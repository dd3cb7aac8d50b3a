"""What is measured about the patterns found."""

from seqmine.settings.base import Options


class Analysis(Options):
    pass
