"""The mining flow: AprioriAll, a stage a line."""

from typing import Any

from prefect.runtime import flow_run

from seqmine.flows.notifying import notify_of_result, notifying_of_failure
from seqmine.flows.parameters import flow_with
from seqmine.flows.run_lock import scheduled_slots, without_overlap
from seqmine.mining import Level, Mined
from seqmine.settings import Settings
from seqmine.store.outside_reports import check_customer_list
from seqmine.store.published import PublishedRun
from seqmine.store.run import Run, start_run
from seqmine.tasks.analysis import analyse
from seqmine.tasks.drivers import explain_outcome
from seqmine.tasks.ingest import Ingested, group_sequences, ingest
from seqmine.tasks.mining import (
    Problem,
    count_level,
    find_litemsets,
    mine_by_value,
    pose_problem,
    select_patterns,
    should_count_level,
    transform,
)
from seqmine.tasks.prediction import backtest, predict
from seqmine.tasks.publishing import copy_report, publish_report
from seqmine.tasks.report import Results, write_report
from seqmine.tasks.stage import Output
from seqmine.tasks.warehouse import write_tables
from seqmine.tasks.workers import fit_shards, start_workers


@flow_with(Settings, "seqmine")
@without_overlap
def mining_flow(**options: Any) -> PublishedRun:
    """Raw transactions to a published report of sequential patterns."""
    settings = Settings.parse(options)
    with notifying_of_failure(settings):
        with start_run(settings, "mining", scheduled_slots(), flow_run.get_id()) as run, start_workers(run):
            if settings.scores:
                check_customer_list(settings.scores, settings.workspace, settings.sources)
            published = mine_and_publish(run, ingest(run))
        notify_of_result(settings, published)
        if settings.publish:
            copy_report(published, settings.publish)
        if settings.write_to:
            write_tables(published, settings.write_to)
    return published


def apriori_all(run: Run[Settings], problem: Problem) -> Output[Mined]:
    litemsets = find_litemsets(run, problem)
    transformed = transform(run, problem, litemsets)
    levels: list[Output[Level]] = []
    while should_count_level(run, problem, litemsets, levels):
        levels.append(count_level(run, problem, litemsets, transformed, levels, length=len(levels) + 2))
    problem.workers.release()
    return select_patterns(run, problem, litemsets, levels)


def mine_and_publish(run: Run[Settings], ingested: Ingested) -> PublishedRun:
    sequences = fit_shards(run, group_sequences(run, ingested))
    problem = pose_problem(run, sequences)
    mined = mine_by_value(run, problem) if run.settings.by_value else apriori_all(run, problem)
    results = Results(sequences, mined, analyse(run, sequences, mined))
    drivers = explain_outcome(run, sequences)
    predictions = predict(run, sequences, mined, results.analysed.measures) if run.settings.predict else None
    scores = backtest(run, sequences) if run.settings.backtest else None
    reported = write_report(run, results)
    return publish_report(run, ingested, results, reported, drivers, predictions, scores)
