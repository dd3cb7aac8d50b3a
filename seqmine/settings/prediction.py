"""How next items are predicted and tested."""

from seqmine.settings.base import Options


class Prediction(Options):
    pass
