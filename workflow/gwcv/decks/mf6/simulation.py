"""Read what a simulation's name files list: its clock, models, exchanges and solvers."""

from collections import Counter
from collections.abc import Collection, Mapping

from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.mf6.files import SIMULATION
from gwcv.decks.mf6.geometry import GRIDS
from gwcv.decks.text.fortran import Edit
from gwcv.errors import InputError


class Mf6Model(Package):
    """A model's name file, and the packages that it lists."""

    def __init__(self, file: str, texts: Mapping[str, str], kind: str, name: str) -> None:
        super().__init__(file, texts, kind, name)
        self.packages: list[Package] = []
        seen: Counter[str] = Counter()
        for line in self.lines("PACKAGES"):
            kind = bare(line[0])
            seen[kind] += 1
            name = bare(line[2]) if len(line) > 2 else f"{kind[:-1]}-{seen[kind]}"
            self.packages.append(Package(line[1], texts, kind, name))

    def having(self, *kinds: str) -> list[Package]:
        """Return the model's packages of these kinds."""
        return [package for package in self.packages if package.kind in kinds]

    def package(self, *kinds: str) -> Package:
        """Return the model's first package of these kinds, which must exist."""
        if not self.having(*kinds):
            raise InputError(
                f"{self.file} lists no {' or '.join(kinds)} package. Check that the deck runs as "
                "it stands."
            )
        return self.having(*kinds)[0]

    @property
    def discretisation(self) -> Package:
        return self.package(*GRIDS)


class Simulation(Package):
    """A simulation's name file, and the models, timing and solvers that it lists."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__(SIMULATION, texts)
        listed = self.block("MODELS")
        if any(len(line) < 3 for line in listed.lines):
            raise listed.error("each line needs a model type, a file and a name")
        self.models = [
            Mf6Model(line[1], texts, bare(line[0]), bare(line[2])) for line in listed.lines
        ]
        if not self.lines("TIMING"):
            raise self.block("TIMING").error("TDIS6 is missing")
        self.timing = Package(self.lines("TIMING")[0][1], texts)
        self.solvers = {
            bare(name): Package(line[1], texts, bare(line[0]))
            for line in self.lines("SOLUTIONGROUP")
            for name in line[2:]
        }

    def having(self, kind: str) -> list[Mf6Model]:
        """Return the models of one kind."""
        return [model for model in self.models if model.kind == kind]

    @property
    def flow(self) -> Mf6Model:
        if not self.having("GWF6"):
            raise InputError(
                "The simulation that [model] flow names has no flow (GWF) model. Name the flow "
                "simulation there, and a separate transport simulation in [model] transport."
            )
        return self.having("GWF6")[0]

    def solver(self, model: Mf6Model) -> Package:
        if model.name not in self.solvers:
            raise self.block("SOLUTIONGROUP").error(f"no solver is given for {model.name}")
        return self.solvers[model.name]

    def only(self, names: Collection[str]) -> list[Edit]:
        """Return the edits that take all but the named models out of the simulation."""
        edits = []
        for block in self.blocks:
            if block.name in ("MODELS", "EXCHANGES", "SOLUTIONGROUP"):
                lines = []
                for line in block.lines:
                    kept = [name for name in line[2:] if bare(name) in names]
                    needed = 2 if block.name == "EXCHANGES" else 1
                    if len(kept) >= needed or bare(line[0]) == "MXITER":
                        lines.append(line[:2] + kept)
                empty = block.name == "SOLUTIONGROUP" and all(len(line) < 3 for line in lines)
                edits.append((block.whole, "") if empty else block.replaced(lines))
        return edits
