"""The learning flow: an environment, a policy for each seed, and a verdict on them."""

from typing import Any

from prefect.runtime import flow_run

from seqmine.flows.parameters import flow_with
from seqmine.learning.registry import kind_of, ready_to_run
from seqmine.settings.learning import Learning
from seqmine.store.erasing.customer_lists import register_list
from seqmine.store.published import PublishedRun
from seqmine.store.run import Run, start_run
from seqmine.tasks.learning import (
    EnvironmentSource,
    InitialValues,
    evaluate,
    publish_report,
    simulate,
    train,
    write_audience,
    write_report,
)


@flow_with(Learning, "seqmine-learn")
def learning_flow(**options: Any) -> PublishedRun:
    """Train policies, judge them against the exact optimum, and publish a report."""
    with start_run(ready_to_run(Learning.parse(options)), "learning", flow_run=flow_run.get_id()) as run:
        return train_and_publish(run)


def train_and_publish(run: Run[Learning]) -> PublishedRun:
    source = EnvironmentSource(run)
    simulated = simulate(run, source)
    trained = train(run, source, simulated, InitialValues(run.settings))
    judged = evaluate(run, source, simulated, trained)
    report = write_report(run, simulated, trained, judged)
    if run.settings.audience and kind_of(source.name) == "retail":
        register_list(run.store, run.settings.audience)
        write_audience(run.settings, source, simulated)
    published: PublishedRun = publish_report(run, report, simulated, trained, judged)
    return published
