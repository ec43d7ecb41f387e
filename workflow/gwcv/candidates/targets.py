"""Find the deck's property, package or species that a name in the study means."""

from collections.abc import Mapping

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import kind_of, of_species, subject_of
from gwcv.errors import InputError


def in_words(name: str) -> str:
    """Return a property's name as a sentence would have it, such as "conductance of RIV"."""
    kind, subject = kind_of(name), subject_of(name)
    words = "K" if kind == "conductivity" else kind.replace("_", " ")
    owner = f"species {subject}" if subject.isdigit() else subject
    return f"{words} of {owner}" if owner else words


def study_key(name: str, species: Mapping[str, int]) -> str:
    """Return the key in [parameters] for a property, or a blank if its species has no name."""
    kind, subject = kind_of(name), subject_of(name)
    if kind in ("source", "initial_plume", "sorption", "decay") and subject:
        analytes = (analyte for analyte, index in species.items() if index + 1 == int(subject))
        return next((f"species.{analyte}.{kind}" for analyte in analytes), "")
    table = {"conductivity": "k", "level": "head_offset"}.get(kind, kind)
    return f"{table}.{subject}" if subject else table


def package_called(deck: Outline, given: str, key: str) -> str | None:
    """Return the name of the flow package that has this name or type, or None if none has."""
    packages, wanted = deck.flow_packages, given.upper()
    if wanted in packages:
        return wanted
    found = [name for name, package in packages.items() if package.kind == wanted]
    if len(found) > 1:
        raise InputError(f"{key} could mean any of {', '.join(found)}. Give one of those names.")
    return found[0] if found else None


def species_numbers(deck: Outline, given: Mapping[str, int | str]) -> dict[str, int]:
    """Return each analyte's index among the deck's species."""
    own, found = [name.upper() for name in deck.species], {}
    for analyte, species in given.items():
        if str(species).upper() in own:
            found[analyte] = own.index(str(species).upper())
        elif isinstance(species, int) and species <= len(own):
            found[analyte] = species - 1
        else:
            raise InputError(
                f"model.species.{analyte} is {species}, but the deck's species are: "
                f"{', '.join(deck.species) or 'none'}. Correct it."
            )
    return found


def property_name(deck: Outline, species: Mapping[str, int], key: str) -> str:
    """Return the deck's name for the property under a key such as "conductance.RIV".

    `species` has each analyte's index in the deck.
    """
    table, _, rest = key.partition(".")
    if table == "species":
        analyte, _, kind = rest.rpartition(".")
        if analyte not in species:
            raise InputError(f"parameters.species.{analyte} is not in model.species. Add it.")
        return of_species(kind.removesuffix("_start"), species[analyte])
    if not rest:
        return "conductivity" if key == "k" else key.removesuffix("_start")
    package = package_called(deck, rest, f"parameters.{key}")
    if package is None:
        raise InputError(
            f"parameters.{key} names no package of the deck. Choose from "
            f"{', '.join(deck.flow_packages)}."
        )
    return f"{'level' if table == 'head_offset' else table}:{package}"
