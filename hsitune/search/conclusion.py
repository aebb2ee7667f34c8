"""From a study's trials to its result and its model. Each step leaves a file, so that none is taken twice."""

import io
from collections import Counter
from pathlib import Path

import numpy as np

from hsitune.data.context import overlap, position_only_oa
from hsitune.data.splits import digest
from hsitune.errors import UserError
from hsitune.files import write_whole
from hsitune.pipeline.model import Model
from hsitune.report.pareto import pareto_front
from hsitune.report.preview import finalist_file
from hsitune.report.progress import Display
from hsitune.report.result import Counts, Finalist, Result, SplitSummary, Tested
from hsitune.report.trials import Trial
from hsitune.search.advice import advice
from hsitune.search.cluster import Cluster
from hsitune.search.final_test import FinalTest
from hsitune.search.finalists import Jury, decode_predictions, named_finalist, single
from hsitune.search.study import Study
from hsitune.search.worker import Job
from hsitune.spec.plan import Plan
from hsitune.workspace import Workspace


class Conclusion:
    def __init__(self, workspace: Workspace, study: Study, job: Job, chosen: int | None) -> None:
        self.workspace, self.study, self.plan, self.job = workspace, study, study.plan, job
        self.juries = self._juries()
        self.finalists = {group: finalist for group, jury in self.juries.items() if (finalist := jury.finalist())}
        contenders = [group for group in self.finalists if not self.plan.groups[group].split]
        if not contenders:
            reasons = Counter(trial.reason for trial in study.trials)
            raise UserError(f"Every trial failed, most often with: {reasons.most_common(1)[0][0]}")
        self.winner = max(contenders, key=self._rank)
        if chosen is not None:
            finalist = named_finalist(self.plan, study.trials, chosen)
            self.winner = study.trials[chosen].group
            self.finalists[self.winner] = finalist

    def _juries(self) -> dict[int, Jury]:
        groups: dict[int, list[Trial]] = {}
        for trial in self.study.trials:
            groups.setdefault(trial.group, []).append(trial)
        plan = self.plan
        return {group: Jury(plan, plan.groups[group], groups[group], self.predictions) for group in sorted(groups)}

    def predictions(self, trial: Trial) -> np.ndarray:
        classes = len(self.job.sets[self.plan.groups[trial.group].split].classes)
        content = self.job.store.get(f"predictions-{trial.number}") or b""
        return decode_predictions(content, classes)

    def _rank(self, group: int) -> tuple[float, ...]:
        finalist = self.finalists[group]
        leader = self.study.trials[finalist.trial]
        rank = leader.rank(list(self.plan.spec.search.objective))
        return leader.state == "complete", finalist.validation[self.plan.objective], *rank[1:]

    def _key(self, group: int) -> str:
        return digest(self.plan.identity, np.array(self.finalists[group].members))

    @property
    def key(self) -> str:
        """Names the model to register."""
        return f"{self._key(self.winner)}-{self.plan.spec.search.final_fit}"

    def _file(self, group: int, suffix: str) -> Path:
        return finalist_file(self.study.folder, self.finalists[group], suffix)

    def conclude(self, cluster: Cluster, display: Display) -> tuple[Result, Model]:
        model = self._test(cluster, display)
        tested = {
            group: Tested.model_validate_json(self._file(group, ".json").read_bytes()) for group in self.finalists
        }
        times = {group: self._count_test(group) for group in tested}
        plan, trials = self.plan, self.study.trials
        states = Counter(trial.state for trial in trials)
        missing = [group.label for index, group in enumerate(plan.groups) if index not in tested]
        result = Result(
            name=plan.spec.name,
            study=plan.identity,
            workspace=str(self.workspace.root),
            objectives=list(plan.spec.search.objective),
            trials=Counts(complete=states["complete"], pruned=states["pruned"], failed=states["failed"]),
            search_seconds=max(trial.clock for trial in trials),
            best=self.finalists[self.winner],
            baseline=self.juries[self.winner].baseline(self.finalists[self.winner]),
            test=tested[self.winner].test,
            times_tested=max(count for group, count in times.items() if not plan.groups[group].repeat),
            final_fit=plan.spec.search.final_fit,
            split=split_summary(plan, tested[self.winner].window),
            comparison=list(tested.values()) if len(plan.groups) > 1 else [],
            pareto=self._pareto(),
            notes=[*plan.notes, *(f"Every trial of {label} failed." for label in missing)],
            advice=list(advice(self.juries[self.winner], self.finalists[self.winner])),
        )
        return result, model

    def _pareto(self) -> list[Finalist]:
        objectives: list[str] = list(self.plan.spec.search.objective)
        trials = [trial for trial in self.study.trials if not self.plan.groups[trial.group].split]
        return list(map(single, pareto_front(trials, objectives))) if len(objectives) > 1 else []

    def _test(self, cluster: Cluster, display: Display) -> Model:
        """Test each finalist that has not been, and return the model to register."""
        plan = self.plan
        groups = [group for group in self.finalists if group == self.winner or not self._file(group, ".json").exists()]
        display.say(f"Refitting and testing {'the winner' if len(groups) == 1 else f'{len(groups)} finalists'}.")
        final = FinalTest(self.study, self.job, cluster, [self.finalists[group] for group in groups])
        work = [(self.finalists[group], self.job.sets[plan.groups[group].split]) for group in groups]
        for group, (model, seconds) in zip(groups, final.refit(work), strict=True):
            if group == self.winner:
                winner = model
            if not self._file(group, ".json").exists():
                tested, preview = final.test(group, self.finalists[group], model, seconds)
                np.save(buffer := io.BytesIO(), preview)
                write_whole(self._file(group, ".npy"), buffer.getvalue())
                write_whole(self._file(group, ".json"), tested.model_dump_json().encode())
        if plan.spec.search.final_fit == "all":
            display.say("Refitting the winner on every label.")
            ((winner, _),) = final.refit([(self.finalists[self.winner], plan.every_label())])
        return winner

    def _count_test(self, group: int) -> int:
        test = self.plan.splits[self.plan.groups[group].split].test
        return self.workspace.count_test(digest(self.plan.survey.digest, test), self._key(group))


def split_summary(plan: Plan, window: int) -> SplitSummary:
    split = plan.splits[0]
    return SplitSummary(
        protocol=plan.spec.split.protocol,
        hash=plan.split_hash(0),
        train=len(split.train),
        validation=len(split.validation),
        folds=len(split.folds),
        test=len(split.test),
        window=window,
        overlap=overlap(split.train, split.test, window),
        position_only_oa=position_only_oa(split.train, split.test),
        within_field=list(split.within_field),
    )
