"""What a comparison's table says of each row, beyond its scores."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from hsitune.data.splits.proximity import split_overlap
from hsitune.search.journal import Study
from hsitune.spec.space import Block
from hsitune.study.preview import finalist_file, read_arrays
from hsitune.study.result import Result, Tested
from hsitune.study.standings import by_row, standings
from hsitune.training.paired import Tally

TALLY = "-fields.npz"  # the suffix of a finalist's file


def fill_in_rows(result: Result, study: Study) -> None:
    """Anew with each result, since an extended study may keep a finalist and have more trials behind it."""
    plan, counts = study.plan, Counter(trial.group for trial in study.trials)
    overlap = cache(lambda split, window: split_overlap(plan.splits[split], window))
    for tested in result.comparison:
        group = plan.groups[tested.group]
        tested.overlap, tested.trials = overlap(group.split, tested.window), counts[tested.group]
        tested.searched = list(_searched(group.space.blocks[study.trials[tested.finalist.trial].block], tested))

    def tally(tested: Tested) -> Tally:
        return Tally(**read_arrays(finalist_file(study.folder, tested.finalist, TALLY)))

    if len(rows := by_row(result.comparison)) > 1:
        tallies = [{tested.repeat: tally(tested) for tested in row} for row in rows]
        result.standings = standings([row[0].label for row in rows], tallies)


def _searched(block: Block, tested: Tested) -> Iterable[str]:
    params = tested.finalist.params
    for stage, options in block.options.items():
        for option in (option for option in options if option.method.name == params[stage]):
            varied = (f"{stage}.{name}" for name, domain in option.domains.items() if len(domain.extremes) > 1)
            yield from (key for key in varied if key in params)
