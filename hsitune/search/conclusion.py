"""From a study's trials to its result and its model. Each step leaves a file, so that none is taken twice."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np

from hsitune.cluster.connection import Cluster
from hsitune.cluster.worker import Job
from hsitune.data.splits.proximity import context_figures
from hsitune.data.splits.split import digest
from hsitune.data.training_set import TrainingSet
from hsitune.errors import UserError
from hsitune.files import write_whole
from hsitune.mapping.pace import mapping_seconds
from hsitune.methods.classifier import pixels_used
from hsitune.pipeline.model import Model
from hsitune.report.terminal.progress import Display
from hsitune.search.advice import advice
from hsitune.search.assessment import assess, nested_scores
from hsitune.search.distilling import distilled
from hsitune.search.ensembling import SHORTLIST
from hsitune.search.finalists import Jury, best_verdict, decode_predictions, named_trial, single
from hsitune.search.journal import Study
from hsitune.search.refits import Refits
from hsitune.search.rows import TALLY, fill_in_rows
from hsitune.spec.plan import Plan
from hsitune.study.change import save_hits
from hsitune.study.pareto import pareto_front
from hsitune.study.preview import finalist_file, write_arrays
from hsitune.study.result import Counts, Distillation, Finalist, Result, SplitSummary, Tested
from hsitune.study.trials import Trial
from hsitune.study.views import Views
from hsitune.workspace import Workspace


class Conclusion:
    def __init__(self, workspace: Workspace, study: Study, job: Job, chosen: int | None) -> None:
        self.workspace, self.study, self.plan, self.job = workspace, study, study.plan, job
        self.named = None if chosen is None else named_trial(self.plan, study.trials, chosen)
        self.predictions = lru_cache(4 * SHORTLIST)(self._predictions)
        self.juries = self._juries()
        self.finalists = {group: finalist for group, jury in self.juries.items() if (finalist := jury.finalist())}
        contenders = [group for group in self.finalists if not self.plan.groups[group].split]
        if not contenders:
            reasons = Counter(trial.reason for trial in study.trials)
            raise UserError(f"Every trial failed, most often with: {reasons.most_common(1)[0][0]}")
        self.winner = self.named.group if self.named else self._best(contenders)
        self.distillation: Distillation | None = None  # of the winner, once it has been refitted

    def _juries(self) -> dict[int, Jury]:
        groups: dict[int, list[Trial]] = {}
        for trial in self.study.trials:
            groups.setdefault(trial.group, []).append(trial)
        juries = {
            group: Jury(self.plan, self.plan.groups[group], groups[group], lambda trial: self.predictions(trial.number))
            for group in sorted(groups)
        }
        if self.named:
            juries[self.named.group].named = self.named
        return juries

    def _predictions(self, number: int) -> np.ndarray:
        classes = len(self.job.sets[self.plan.groups[self.study.trials[number].group].split].classes)
        return decode_predictions((self.study.store / f"predictions-{number}").read_bytes(), classes)

    def _best(self, groups: list[int]) -> int:
        ranking = sorted(groups, key=self._rank, reverse=True)
        verdicts = {verdict: group for group in ranking if (verdict := self.juries[group].verdict)}
        return verdicts[best_verdict(list(verdicts))] if verdicts else ranking[0]

    def _rank(self, group: int) -> tuple[float, ...]:
        finalist = self.finalists[group]
        leader = self.study.trials[finalist.trial]
        rank = leader.rank(list(self.plan.spec.search.objective))
        return leader.state == "complete", finalist.validation[self.plan.objective], *rank[1:]

    def _key(self, group: int) -> str:
        taught = group == self.winner and self.distillation and self.distillation.kept
        return digest(self.plan.identity, self.finalists[group].key, *["distilled"] * bool(taught))

    @property
    def key(self) -> str:
        """Names the model to register."""
        return f"{self._key(self.winner)}-{self.plan.spec.search.final_fit}"

    def _file(self, group: int, suffix: str) -> Path:
        return finalist_file(self.study.folder, self.finalists[group], suffix)

    def _is_tested(self, group: int) -> bool:
        return all(self._file(group, suffix).exists() for suffix in (".json", TALLY))

    def conclude(self, cluster: Cluster, display: Display) -> tuple[Result, Model]:
        model, blend, data = self._test(cluster, display)
        tested = {
            group: Tested.model_validate_json(self._file(group, ".json").read_bytes()) for group in self.finalists
        }
        times = {group: self._count_test(group) for group in tested}
        plan, trials = self.plan, self.study.trials
        states = Counter(trial.state for trial in trials)
        missing = [group.label for index, group in enumerate(plan.groups) if index not in tested]
        winner, rivals = tested[self.winner], [self.juries[group] for group in tested if not plan.groups[group].split]
        model.blend = model.blend and model.blend.corrected(winner.factors)
        # Choosing the best group is a choice too.
        chose_group = plan.splits[0].nested and len(rivals) > 1 and not self.named and self.juries[self.winner].verdict
        scores = winner.test
        if chose_group:
            scores, verdicts, found = nested_scores(rivals, winner.factors)
            Views(verdicts=verdicts).save(self.study.folder, winner.finalist)
            self._save_hits(self.winner, found)
        summary = split_summary(plan, blend.window, self.juries[self.winner].evidence.scattered)
        summary.test = sum(row.pixels for row in scores.classes)
        result = Result(
            name=plan.spec.name,
            study=plan.identity,
            workspace=str(self.workspace.root),
            objectives=list(plan.spec.search.objective),
            trials=Counts(complete=states["complete"], pruned=states["pruned"], failed=states["failed"]),
            search_seconds=max(trial.clock for trial in trials),
            best=self.finalists[self.winner],
            baseline=self.juries[self.winner].baseline(self.finalists[self.winner]),
            test=scores,
            times_tested=max(count for group, count in times.items() if not plan.groups[group].repeat),
            final_fit=plan.spec.search.final_fit,
            fitted_on=max(pixels_used(member.model, data.pixels.labels) for member in blend.members),
            distillation=self.distillation,
            mapping_seconds=mapping_seconds(model, plan.scene, data.image),
            mapped=winner.mapped,
            split=summary,
            comparison=list(tested.values()) if len(plan.groups) > 1 else [],
            pareto=self._pareto(),
            notes=[*plan.notes, *(f"Every trial of {label} failed." for label in missing)],
            advice=list(advice(self.juries[self.winner])),
        )
        fill_in_rows(result, self.study)
        return result, model

    def _pareto(self) -> list[Finalist]:
        objectives: list[str] = list(self.plan.spec.search.objective)
        trials = [trial for trial in self.study.trials if not self.plan.groups[trial.group].split]
        return list(map(single, pareto_front(trials, objectives))) if len(objectives) > 1 else []

    def _test(self, cluster: Cluster, display: Display) -> tuple[Model, Model, TrainingSet]:
        """Test each finalist that has not been. Return the model to register, its blend, and what that fitted."""
        plan, nested = self.plan, self.plan.splits[0].nested
        groups = [group for group in self.finalists if group == self.winner or not self._is_tested(group)]
        display.say(f"Refitting and testing {'the winner' if len(groups) == 1 else f'{len(groups)} finalists'}.")
        refits = Refits(self.study, self.job, cluster, [self.finalists[group] for group in groups])
        sets = {group: self.job.sets[plan.groups[group].split] for group in groups}
        data = sets[self.winner]
        if plan.spec.fits_every_label and len(data.pixels) < np.count_nonzero(plan.labels.ids):
            data = plan.every_label()
        if nested:  # its score owes nothing to the refit, which may so take every label at once
            sets[self.winner] = data
        work = [(self.finalists[group], sets[group]) for group in groups]
        for group, (model, seconds) in zip(groups, refits.refit(work), strict=True):
            if group == self.winner:
                winner, self.distillation = distilled(self.juries[group], blend := model, sets[group], refits.cores)
                model = winner
            # A blend may have been tested as itself, and be distilled now, or the other way about.
            if nested or not self._is_tested(group) or (group == self.winner and self.juries[group].weighs):
                finalist = self.finalists[group]
                tested, views, tally, found = assess(group, self.juries[group], finalist, model, seconds, refits.tester)
                views.save(self.study.folder, finalist)
                self._save_hits(group, found)
                write_arrays(self._file(group, TALLY), vars(tally))
                write_whole(self._file(group, ".json"), tested.model_dump_json().encode())
        if data is not sets[self.winner]:
            display.say("Refitting the winner on every label.")
            ((blend, _),) = refits.refit([(self.finalists[self.winner], data)])
            winner, self.distillation = distilled(self.juries[self.winner], blend, data, refits.cores)
        return winner, blend, data

    def _save_hits(self, group: int, found: np.ndarray) -> None:
        """Of a finalist that may be registered, for later versions to be compared with."""
        split, finalist, verdict = self.plan.splits[0], self.finalists[group], self.juries[group].verdict
        if not self.plan.groups[group].split:
            save_hits(self.study.folder, finalist, "test", split.test, found)
            if verdict and not split.nested:
                ids = np.unique(split.train.labels)[verdict.probabilities.argmax(1)]
                save_hits(self.study.folder, finalist, "validation", split.validation, ids)

    def _count_test(self, group: int) -> int:
        test = self.plan.splits[self.plan.groups[group].split].test
        return self.workspace.count_test(digest(self.plan.survey.digest, test), self._key(group))


def split_summary(plan: Plan, window: int, scattered: bool) -> SplitSummary:
    split = plan.splits[0]
    return SplitSummary(
        protocol=plan.spec.split.protocol,
        hash=plan.split_hash(0),
        train=len(split.train),
        validation=len(split.validation),
        folds=len(split.folds),
        test=len(split.test),
        window=window,
        **context_figures(split, window),
        scattered=scattered,
        within_field=list(split.within_field),
        suggested=int(plan.past.suggested.sum()),
        seen=int(plan.past.seen.sum()),
    )
