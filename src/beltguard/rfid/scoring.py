"""Scores and report sections of the rfid job."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core import metrics
from beltguard.core.names import fold
from beltguard.core.results import Block, Scorecard, Section
from beltguard.report import figures
from beltguard.report.classification import classification
from beltguard.report.verdict import figure
from beltguard.rfid import forest
from beltguard.rfid.data import Measurements
from beltguard.rfid.predictor import NOT_APPLICABLE, RfidPredictor

_SHOWN = 12


def judge(predictor: RfidPredictor, data: Measurements) -> pd.DataFrame:
    """A row for each sample and each target that applies to it."""
    features, arrays = data.features(predictor.kinds, predictor.reference), predictor.fitted.arrays
    answers = predictor.answers(features)
    if "forest.0.roots" in arrays and predictor.config.method.name != "forest":
        seconds = predictor.answers(features, partial(forest.outputs, arrays))
        answers = [first.assign(forest=second["label"]) for first, second in zip(answers, seconds, strict=True)]
    judged = []
    for target, table in zip(predictor.targets, answers, strict=True):
        if target["name"] in data.truth:
            truth = data.labels[target["name"]]
            if "classes" in target:
                spelling = {fold(name): name for name in target["classes"]}
                truth = truth.map({name: spelling.get(fold(name), name) for name in truth.unique()})
            about = data.samples[["source", "sample", "group"]].assign(target=target["name"], truth=truth)
            table = pd.concat([about.reset_index(drop=True), table.drop(columns="target")], axis=1)
            judged.append(table.assign(baseline=target["usual"])[(truth.notna() & (truth != "")).to_numpy()])
    outcomes = pd.concat(judged, ignore_index=True).rename(columns={"group": "_group"})
    return outcomes.drop(columns=[name for name in ("value", "silent") if name not in predictor.columns])


def score(outcomes: pd.DataFrame, data: Measurements, predictor: RfidPredictor) -> Scorecard:
    card, beside = Scorecard(remarks=data.remarks), []
    for target in predictor.targets:
        if len(rows := outcomes[outcomes["target"] == target["name"]]):
            name = target["name"] if len(predictor.targets) > 1 else ""
            card += _classes(rows, target, name) if "classes" in target else _quantity(rows, target["name"])
            beside += [_beside_forest(rows, target)] if "forest" in rows else []
    if beside:
        several = len(predictor.targets) > 1
        note = "A random forest, fitted on the same samples and features. To use it, set method.name to forest."
        details = {f"forest_{row['Target']}" if several else "forest": row["Random forest"] for row in beside}
        card += Scorecard(sections=[Section("Beside a random forest", [pd.DataFrame(beside), note])], details=details)
    return card + _unknowns(outcomes) + _mistakes(outcomes) + _model(predictor)


def _classes(rows: pd.DataFrame, target: dict[str, Any], name: str) -> Scorecard:
    truth, labels, usual = (rows[column].to_numpy(str) for column in ("truth", "label", "baseline"))
    chances = {label: rows[f"_p {label}"].to_numpy() for label in target["classes"] if f"_p {label}" in rows}
    card = classification(truth, labels, usual, rows["_group"].to_numpy(), chances, name)
    if new := sorted(set(truth) - set(target["classes"])):
        card += Scorecard(remarks=[f"The model never trained on {', '.join(new[:5])}, so it gets those samples wrong."])
    return card


def _estimates(rows: pd.DataFrame, column: str) -> np.ndarray:
    """Where the model gives no number, it is charged with the baseline's."""
    return pd.to_numeric(rows[column], errors="coerce").fillna(rows["baseline"].astype(float)).to_numpy(float)


def _quantity(rows: pd.DataFrame, name: str) -> Scorecard:
    truth, estimate = rows["truth"].to_numpy(float), _estimates(rows, "label")
    errors = (metrics.mean_of(np.abs(truth - guess)) for guess in (estimate, rows["baseline"].to_numpy(float)))
    mae = metrics.estimate(
        f"{name}_mae", f"Mean absolute error ({name})", next(errors), next(errors), "the training median",
        rows["_group"].to_numpy(), higher_is_better=False, is_share=False,
    )  # fmt: skip
    with figures.plot("Estimates against the truth.") as drawn:
        drawn.axes.axline((truth[0], truth[0]), slope=1, color=figures.GREY, linestyle=":")
        drawn.axes.plot(truth, estimate, ".", alpha=0.5)
        drawn.axes.set(xlabel=f"true {name}", ylabel="estimate")
    return Scorecard([mae], [Section(f"Estimates ({name})", [drawn.picture])])


def _beside_forest(rows: pd.DataFrame, target: dict[str, Any]) -> dict[str, Any]:
    def measure(column: str) -> float:
        if "classes" in target:
            return float((rows[column] == rows["truth"]).mean())
        return float(np.abs(_estimates(rows, column) - rows["truth"].to_numpy(float)).mean())

    row = {"Target": target["name"], "Score": "accuracy" if "classes" in target else "mean absolute error"}
    return row | {"Network": measure("label"), "Random forest": measure("forest"), "Baseline": measure("baseline")}


def _unknowns(outcomes: pd.DataFrame) -> Scorecard:
    unknown = outcomes[outcomes["status"] == "unknown"].drop_duplicates(["source", "sample"])
    share = len(unknown) / len(outcomes.drop_duplicates(["source", "sample"]))
    if not len(unknown):
        return Scorecard(details={"unknown_share": share})
    remark = f"{share:.1%} of the samples got the answer unknown, which counts as wrong."
    section = Section("Samples that were not judged", [unknown[["source", "sample", "truth", "reason"]].head(_SHOWN)])
    return Scorecard(sections=[section], remarks=[remark], details={"unknown_share": share})


def _mistakes(outcomes: pd.DataFrame) -> Scorecard:
    is_wrong = (outcomes["status"] == "ok") & outcomes["confidence"].notna() & (outcomes["label"] != outcomes["truth"])
    worst = outcomes[is_wrong & (outcomes["label"] != NOT_APPLICABLE)].nlargest(_SHOWN, "confidence")
    shown = worst[["source", "sample", "target", "truth", "label", "confidence"]]
    shown = shown.assign(source=["/".join(source.replace("\\", "/").split("/")[-2:]) for source in shown["source"]])
    return Scorecard(sections=[Section("The most confident mistakes", [shown])] if len(shown) else [])


def _model(predictor: RfidPredictor) -> Scorecard:
    names = predictor.inputs.names.tolist()
    listed = ", ".join(predictor.kinds) + ", for each tag and antenna" if predictor.from_logs else ", ".join(names[:40])
    blocks: list[Block] = [f"Its {len(names)} inputs: {listed}."]
    networks = [target for target in predictor.targets if "epochs" in target]
    rows = [
        {
            "Target": target["name"],
            "Layers": "-".join(map(str, target["sizes"])),
            "Weights": target["weights"],
            "Effective parameters": figure(target.get("effective_parameters")),
            "Epochs": target["epochs"],
            "Training ended because": target["ended"],
        }
        for target in networks
    ]
    details = {f"epochs_{target['name']}" if networks[1:] else "epochs": target["epochs"] for target in networks}
    return Scorecard(
        sections=[Section("The model", [*blocks, *([pd.DataFrame(rows)] if rows else [])])], details=details
    )
