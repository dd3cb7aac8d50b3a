"""`--write-to`: a published run's tables, added to a database."""

import logging

from seqmine.progress import activity
from seqmine.store.published import PublishedRun
from seqmine.tasks.stage import retrying_task


@retrying_task
def write_tables(published: PublishedRun, url: str) -> None:
    """Write the run's tables, flat, to the database of `--write-to`."""
    activity.debug("writing to the database")
    published.write_to(url)
    logging.getLogger("seqmine").info("Wrote the run's tables to the database, as seqmine_*.")
