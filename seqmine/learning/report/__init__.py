"""The report of a learning run, in the look of `seqmine.report`."""
