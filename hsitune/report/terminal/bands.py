"""What `hsitune bands` prints."""

from rich.console import Console

from hsitune.pipeline.band_selection import BandSelection
from hsitune.pipeline.held_out import GAP, HeldOut
from hsitune.report.tables import Cell, Measure, Table


def band_table(selection: BandSelection) -> Table:
    columns: dict[str, list[Cell]] = {"band": list(selection.bands)}
    if selection.wavelengths:
        columns["wavelength (nm)"] = [Measure(value, None, 1) for value in selection.wavelengths]
    columns["entropy (nats)"] = [Measure(value, None, 2) for value in selection.entropy]
    if agreement := selection.agreement:
        columns[f"seeds of {len(agreement.seeds)}"] = list(agreement.votes)
    return Table("", list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def accuracy_table(method: str, scores: HeldOut) -> Table:
    rows: list[list[Cell]] = [
        [name, Measure(100 * row["oa"], None, 2), Measure(100 * row["aa"], None, 2), Measure(row["kappa"], None, 4)]
        for name, row in ((method, scores.selected), ("even spacing", scores.uniform), ("all bands", scores.all_bands))
    ]
    return Table("Held-out accuracy of a pixel SVM", ["bands", "OA (%)", "AA (%)", "kappa"], rows)


def accuracy_lines(scores: HeldOut) -> list[str]:
    split = f"Spatial split, with the sets {GAP} pixels apart"
    if scores.split == "random":
        split = "Random split, as the labels have no room for a spatial one, so neighbours may flatter every score"
    lines = [f"{split}: {scores.train:,} training and {scores.test:,} test pixels."]
    if scores.untested:
        lines.append(f"Classes with no test pixel: {', '.join(map(str, scores.untested))}.")
    gain = f"OA against even spacing: {100 * (scores.selected['oa'] - scores.uniform['oa']):+.2f} points"
    if not scores.gain_interval:
        return [*lines, f"{gain}, on too small an area for an interval."]
    low, high = scores.gain_interval
    verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    return [*lines, f"{gain} (95% interval {100 * low:+.2f} to {100 * high:+.2f}): {verdict}."]


def print_selection(selection: BandSelection, supervised: bool, console: Console) -> None:
    def say(*lines: str) -> None:
        for line in lines:
            console.print(line, soft_wrap=True)

    say(*selection.notes, f"{selection.method}: {', '.join(f'{k}={v}' for k, v in selection.params.items())}")
    console.print(band_table(selection).rich())
    ours, even = selection.redundancy["selected"], selection.redundancy["uniform"]
    say(f"Redundancy (mean absolute correlation): {ours:.3f}; even spacing has {even:.3f}.")
    if agreement := selection.agreement:
        say(f"Two seeds share {agreement.shared:.0%} of their bands; random picks share {agreement.chance:.0%}.")
    if scores := selection.held_out:
        console.line()
        console.print(accuracy_table(selection.method, scores).rich())
        say(*accuracy_lines(scores))
        if supervised:
            say("That score is for a separate fit on the training pixels. The bands listed above use all the labels.")
