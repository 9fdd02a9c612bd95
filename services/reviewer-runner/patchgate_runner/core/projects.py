"""The projects of a repository, and the ways in which each may be built and tested."""

from dataclasses import dataclass

from patchgate_runner.core.checks import CheckSpec


@dataclass(frozen=True)
class Recipe:
    checks: tuple[CheckSpec, ...] = ()
    # Detected setup follows each commit's own manifests, so the two may differ.
    setup: tuple[str, ...] = ()
    setup_at_base: tuple[str, ...] = ()
    image: str | None = None
    # The operator's image comes before a guessed one, and after the repository's own.
    image_is_a_guess: bool = False
    services: tuple[str, ...] = ()
    # For setup, the checks, the model's tools and the services alike.
    env: tuple[tuple[str, str], ...] = ()
    # What it leaves out, for the review to say.
    caveat: str = ""


@dataclass(frozen=True)
class Project:
    name: str = ""
    folder: str = ""
    # To be tried in turn, until the merge base is sound.
    recipes: tuple[Recipe, ...] = (Recipe(),)


def is_inside(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")
