import json
import shutil
import subprocess

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import roofsight
from tests.commands import SCRIPTS, cli, set_params


def champion(project):
    return next(run.version for run in roofsight.runs(project) if "champion" in run.aliases)


def outcomes(project):
    return [(e.version, e.outcome) for run in roofsight.runs(project) for e in run.decisions]


def test_a_good_batch_is_promoted_and_rollback_restores_the_very_predictions(contested, island):
    def predictions():
        return roofsight.score(contested, footprints=island.footprints, image=island.image)

    before = predictions()
    assert (
        "Version 2 of island is @champion"
        in cli("promote", contested, GITHUB_ACTOR="ci-account").stdout
    )
    assert predictions().roof_model[0] != before.roof_model[0]
    assert roofsight.promote(contested).outcome == "unchanged"

    cli("rollback", contested, "--reason", "A trial")
    pd.testing.assert_frame_equal(predictions(), before, check_exact=True)
    promoted, undone = roofsight.runs(contested)[1].decisions
    assert (promoted.who, undone.outcome, undone.reason) == ("ci-account", "rolled back", "A trial")
    evidence = json.loads(
        (contested / "mlartifacts" / promoted.run / "artifacts/decision.json").read_text()
    )
    assert set(evidence["comparisons"]) == {"frozen", "current"}
    with pytest.raises(roofsight.InputError, match="first champion"):
        roofsight.rollback(contested)
    # The workspace still holds version 2, which must not creep back.
    assert roofsight.train(contested).alias is None
    assert roofsight.promote(contested).outcome == "unchanged"


def test_scrambled_labels_are_refused(project, truth):
    roofsight.add(
        project, labels=truth.assign(cover=np.random.default_rng(0).permutation(truth.cover))
    )
    set_params(project, {"train.epochs": 8})
    assert roofsight.train(project).alias == "challenger"
    message = cli("promote", project, code=3).stderr
    assert "does not pass the gate: worse" in message and "below the floor" in message
    assert champion(project) == 1

    assert "--reason" in cli("promote", project, "--force", code=2).stderr
    assert roofsight.promote(project, force=True, reason="A drill").outcome == "forced"
    assert outcomes(project) == [(1, "promoted"), (2, "refused"), (2, "forced")]


def test_swapped_classes_are_refused_until_a_person_accepts_the_labels(project, truth):
    swapped = truth.cover.replace({"open": "tarpaulin", "tarpaulin": "open"})
    roofsight.add(project, labels=truth.assign(cover=swapped))
    set_params(project, {"train.epochs": 15})
    assert (
        roofsight.train(project).scores["cover"].macro_f1.value > 0.8
    )  # It looks sound by itself.
    with pytest.raises(roofsight.GateError, match="on the frozen test labels: macro F1 falls"):
        roofsight.promote(project)
    assert champion(project) == 1
    decision = roofsight.promote(project, accept_labels=True, reason="The legend was wrong")
    assert (decision.outcome, decision.accepted_labels) == ("promoted", True)
    assert decision.changed_labels > 5


def test_too_little_evidence_says_how_many_labels_are_needed(contested):
    set_params(contested, {"promotion.margin": 0.0001, "promotion.confidence": 0.99})
    with pytest.raises(
        roofsight.GateError, match=r"too little evidence(.|\n)*about [\d,]+ more labels"
    ):
        roofsight.promote(contested)
    assert champion(contested) == 1


def test_a_changed_label_stays_frozen_until_it_is_accepted(contested):
    one = gpd.read_parquet(
        contested
        / "mlartifacts"
        / roofsight.runs(contested)[0].id
        / "artifacts/project/test.parquet"
    )
    one = one[one["label:cover"] == "roofed"][:1]
    roofsight.add(contested, labels=one[["building", "geometry"]].assign(cover="open"))
    set_params(contested, {"promotion.margin": 0.5, "promotion.max_fall": 1})
    assert roofsight.promote(contested).changed_labels == 1
    assert (
        roofsight.promote(contested, version=1, accept_labels=True, reason="Checked").changed_labels
        == 1
    )
    assert roofsight.promote(contested, version=2).changed_labels == 0


def test_no_model_is_judged_on_what_it_learned(contested):
    (contested / "split.json").unlink()
    set_params(contested, {"split.seed": 5, "split.block_m": 40})
    decision = roofsight.promote(contested, force=True, reason="A new split")
    assert any("that a model learned from" in note for note in decision.notes)
    assert decision.comparisons["current"]["cover"].overall.count < 60


def test_a_renamed_and_a_new_class_are_compared_fairly(project, truth):
    labels = truth.assign(cover=truth.cover.mask(truth.material == "concrete", "slab"))
    roofsight.add(project, labels=labels)
    set_params(
        project,
        {
            "relabel": {"cover": {"tarpaulin": "plastic"}},
            "train.epochs": 15,
            "promotion.margin": 0.2,
            "promotion.max_fall": 0.3,
        },
    )
    roofsight.train(project)
    decision = roofsight.promote(project, accept_labels=True, reason="Concrete is now a class")
    current = decision.comparisons["current"]["cover"]
    assert set(current.classes) == {"open", "plastic", "roofed"}
    assert current.classes["plastic"].champion > 0.7
    assert "added: plastic, slab; gone: tarpaulin" in str(decision)


def test_no_force_promotes_a_damaged_bundle(contested):
    graph = next((contested / "mlartifacts" / roofsight.runs(contested)[1].id).rglob("*.onnx"))
    graph.write_bytes(graph.read_bytes()[:-9])
    with pytest.raises(roofsight.GateError, match="does not verify"):
        roofsight.promote(contested, force=True, reason="Anyway")
    assert champion(contested) == 1


def test_two_promotions_at_once_promote_once(contested):
    command = [shutil.which("roofsight", path=SCRIPTS), "promote", contested, "--version", "2"]
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert outcomes(contested) == [(1, "promoted"), (2, "promoted")]
    assert roofsight.rollback(contested).version == 1


def test_a_job_stays_on_the_version_that_it_started_with(contested, island, monkeypatch):
    from roofsight import _tasks

    first, real = roofsight.runs(contested)[0].bundle[:12], _tasks.score_footprints

    def promote_meanwhile(*arguments):
        roofsight.promote(contested)
        return real(*arguments)

    monkeypatch.setattr(_tasks, "score_footprints", promote_meanwhile)
    inventory = roofsight.score(contested, footprints=island.footprints, image=island.image)
    assert set(inventory.roof_model) == {f"island@{first}"}
    assert champion(contested) == 2


def test_a_first_version_below_the_floors_is_no_champion(project, island):
    (project / "mlflow.db").unlink()
    set_params(project, {"promotion.min_f1": 1.0, "promotion.min_kappa": 1.0})
    test = gpd.read_parquet(project / "work/test.parquet")[:9]
    roofsight.add(project, labels=test[["building", "geometry"]].assign(cover="open"))
    with pytest.raises(roofsight.GateError, match="registered, but not champion"):
        roofsight.train(project)
    with pytest.raises(roofsight.InputError, match="no @champion"):
        roofsight.score(project, footprints=island.footprints, image=island.image)
