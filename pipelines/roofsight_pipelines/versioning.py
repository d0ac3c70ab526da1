"""The project's git repository and its DVC cache."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dulwich import porcelain
from dulwich.errors import NotGitRepository
from dulwich.repo import Repo as GitRepo
from dvc.exceptions import CheckoutError, DownloadError, DvcException, ReproductionError
from dvc.repo import Repo
from scmrepo.exceptions import RevError

from roofsight_core.errors import InputError

_MISSING = "\nWhoever added that data must run `dvc push`. Check the remote's credentials too."


def start_repository(folder: Path) -> None:
    """Dulwich does git's work, so analysts need no git program."""
    GitRepo.init(str(folder), default_branch=b"main").close()
    with _quiet():
        Repo.init(str(folder)).close()
    with dvc_repository(folder) as repo, repo.config.edit() as config:
        config["core"].update(analytics=False, check_update=False)


def commit_everything(folder: Path, message: str) -> None:
    with GitRepo(str(folder)) as repo:
        porcelain.add(repo)
        porcelain.commit(repo, message=message, no_verify=True, sign=False)


def git_state(folder: Path) -> tuple[str | None, bool]:
    """The commit that is checked out, and whether the project's settings or data differ from it."""
    try:
        with GitRepo.discover(str(folder)) as repo:
            head = repo.head()
            tree = repo[repo[head].tree]
            prefix = folder.relative_to(Path(repo.path).resolve())

            def differs(path: Path) -> bool:
                name = (prefix / path.relative_to(folder)).as_posix().encode()
                try:
                    committed = repo[tree.lookup_path(repo.__getitem__, name)[1]].data
                except KeyError:
                    return True
                return bool(committed.splitlines() != path.read_bytes().splitlines())

            patterns = ("params.yaml", "surveys.yaml", "split.json", "dvc.yaml", "*/*.dvc")
            inputs = (
                path for pattern in patterns for path in folder.glob(pattern) if path.is_file()
            )
            return head.decode(), any(map(differs, inputs))
    except (NotGitRepository, KeyError):
        return None, True


def committed_file(folder: Path, revision: str, name: str) -> bytes | None:
    """A project's file as it was at a git revision, if it was there."""
    with dvc_repository(folder) as repo:
        try:
            path = (folder / name).relative_to(Path(repo.scm.root_dir).resolve()).as_posix()
            return bytes(repo.scm.get_fs(revision).cat_file(path))
        except (FileNotFoundError, RevError):
            return None


def pull_data(folder: Path) -> bool:
    """Fetch annotations and tracked rasters. False if the project has no DVC remote."""
    with dvc_repository(folder) as repo:
        if not repo.config["core"].get("remote"):
            return False
        sources = [stage.path for stage in repo.index.stages if stage.is_data_source]
        if sources:
            repo.pull(sources)
    return True


def push_results(folder: Path) -> None:
    with dvc_repository(folder) as repo:
        repo.push(run_cache=True)


def track(folder: Path, paths: Sequence[Path]) -> None:
    with dvc_repository(folder) as repo:
        repo.add([str(path) for path in paths])


@contextmanager
def tracking_new_files(folder: Path) -> Iterator[list[Path]]:
    """Yield a list for the paths that are made. They end up under DVC, or else are deleted."""
    paths: list[Path] = []
    try:
        yield paths
        track(folder, paths)
    except BaseException:
        for path in paths:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            path.with_name(f"{path.name}.dvc").unlink(missing_ok=True)
        raise


@contextmanager
def dvc_repository(folder: Path) -> Iterator[Any]:
    try:
        with _quiet(), Repo(str(folder)) as repo:
            yield repo
    except DvcException as error:
        if isinstance(error, ReproductionError) and not isinstance(
            error.__cause__, DvcException | OSError | None
        ):
            raise  # A fault of ours, which must not read as the user's.
        cause = f": {error.__cause__}" if error.__cause__ else ""
        fix = _MISSING if isinstance(error, CheckoutError | DownloadError) else ""
        raise InputError(f"DVC stopped in {folder}: {error}{cause}{fix}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """DVC narrates on stdout, which is kept for results."""
    logger = logging.getLogger("dvc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
