"""Fine-tune the network on the training side, and calibrate it on the validation side."""

import math
import time
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from roofsight_core.digests import data_digest, file_digest
from roofsight_core.documents import read_document
from roofsight_core.errors import GateError, InputError
from roofsight_core.files import atomic_folder, write_json, write_text
from roofsight_core.progress import counted, note
from roofsight_metrics.splits import TRAIN, VALIDATION
from roofsight_models.classify.network import RoofNetwork
from roofsight_models.classify.training import (
    UNLABELLED,
    Examples,
    Recipe,
    epochs_for,
    train_classifier,
)
from roofsight_models.hardware import choose_device, choose_precision
from roofsight_models.loop import Schedule
from roofsight_models.weights import find_weights
from roofsight_pipelines.project import CHIPS, CURVES, FINGERPRINTS, LABELS, MODEL, Project
from roofsight_pipelines.tables import labels_of
from roofsight_pipelines.tracking import project_store, run_title
from roofsight_registry.runs import log_epochs, training_run


def run(project: Project) -> None:
    settings, started = project.params.train, time.monotonic()
    weights = find_weights(settings.backbone, project.weights)
    device = choose_device(project.params.machine.device)
    precision = choose_precision(settings.precision, device)
    size = read_document(project / CHIPS / "facts.json")["chip"]["size"]
    classes, train, validation = _examples(project)

    inputs = [
        *sorted((project / CHIPS).iterdir()),
        project / LABELS,
        project / FINGERPRINTS / "train.txt",
    ]
    key = data_digest([settings.model_dump(), *map(file_digest, [*inputs, weights])])
    recipe = Recipe(
        size, **settings.model_dump(exclude={"backbone", "epochs", "precision", "seed"})
    )
    schedule = Schedule(
        epochs=epochs_for(len(train.rows)) if settings.epochs == "auto" else settings.epochs,
        steps_per_epoch=math.ceil(len(train.rows) / settings.batch_size),
        seed=settings.seed,
        device=device,
        precision=precision,
        checkpoint=project.scratch / f"checkpoint-{key[:16]}-{device.type}.pt",
    )
    hardware = f"{device.type}, {str(precision).removeprefix('torch.')}"
    note(f"Training {settings.backbone} on {counted(len(train.rows), 'chip')} ({hardware}).")
    network = RoofNetwork(
        settings.backbone, size, [len(names) for names in classes.values()], weights
    )

    with (
        FileLock(
            project.scratch / "training.lock"
        ),  # A killed `train` may leave its stage running.
        project_store(project) as store,
        training_run(store, project.params.name, key, run_title(project.params, key)) as run_id,
    ):
        history = train_classifier(
            network,
            train,
            validation,
            recipe,
            schedule,
            lambda epoch: log_epochs(store, run_id, [epoch]),
        )
        if not all(math.isfinite(figure) for figure in history[-1].values()):
            schedule.checkpoint.unlink(missing_ok=True)
            raise InputError("Training diverged. Lower train.learning_rate in params.yaml.")
        with atomic_folder(project / MODEL) as folder:
            network.save(folder / "weights.safetensors")
            facts = {
                "key": key,
                "backbone": settings.backbone,
                "classes": classes,
                "hardware": hardware,
                "seconds": round(time.monotonic() - started, 1),
            }
            write_json(folder / "facts.json", facts)
        curves = pd.DataFrame(history).round(5).to_csv(index=False, lineterminator="\n")
        write_text(project / CURVES, curves)
        for stale in project.scratch.glob("checkpoint-*.pt"):
            stale.unlink()


def _examples(project: Project) -> tuple[dict[str, list[str]], Examples, Examples]:
    table, folder = pd.read_parquet(project / LABELS), project / CHIPS
    labels, usable = labels_of(table), np.load(folder / "usable.npy")
    chips, pixel_m = np.load(folder / "pixels.npy", mmap_mode="r"), np.load(folder / "pixel_m.npy")
    trained = labels[usable & (table.side == TRAIN)]
    classes = {target: sorted(trained[target].dropna().unique()) for target in labels.columns}
    for target in (target for target, names in classes.items() if len(names) < 2):
        raise GateError(
            f"The imagery shows training buildings of fewer than two classes of '{target}'. "
            "Check its nodata value and mask with `roofsight check`."
        )
    numbers: Any = np.column_stack([pd.Index(classes[t]).get_indexer(labels[t]) for t in classes])

    def side(name: str) -> Examples:
        rows = np.flatnonzero(usable & (table.side == name) & (numbers != UNLABELLED).any(axis=1))
        return Examples(chips, rows, numbers[rows].astype(np.int64), pixel_m[rows])

    return classes, side(TRAIN), side(VALIDATION)
