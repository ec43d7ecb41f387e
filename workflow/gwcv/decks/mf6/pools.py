"""Read what the LAK and MAW packages of MODFLOW 6 lay out in the same way."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from gwcv.aquifer.pools import Pools
from gwcv.decks.mf6.blocks import InputBlock, Line, Package, bare
from gwcv.decks.mf6.formulation import flow_cells
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.series import PackageSeries
from gwcv.decks.mf6.surface_water import connected_cells
from gwcv.decks.packages import Translated

# These options leave the flows as they are. MOVER does nothing without an MVR package.
_HARMLESS = {
    *("AUXILIARY", "AUX", "BOUNDNAMES", "PRINT_INPUT", "PRINT_FLOWS", "SAVE_FLOWS"),
    *("BUDGET", "BUDGETCSV", "TS6", "OBS6", "MOVER"),
}
_STATUSES = {"ACTIVE": 1.0, "INACTIVE": 0.0, "CONSTANT": -1.0}


class PoolInput:
    """One package's pools and connections, in the order of their numbers, and its settings.

    `gaps` collects the names of whatever the translation cannot express.
    """

    idle: np.ndarray
    held: np.ndarray

    def __init__(
        self, deck: Mf6Input, package: Package, size: str, options: Collection[str]
    ) -> None:
        self.deck, self.package, self.gaps = deck, package, list[str]()
        self._series = PackageSeries(package, deck.periods)
        self.step_count = self._series.steps(len(deck.periods) - 1).stop
        self.pools = NumberedLines(package.block("PACKAGEDATA"), package.count(size))
        self.count = len(self.pools.lines)
        block = package.block("CONNECTIONDATA")
        numbers = [(self.pools.place(block, line), block.integer(line, 1)) for line in block.lines]
        # Where each connection stands in the block.
        self.rows = np.array(sorted(range(len(numbers)), key=numbers.__getitem__), int)
        self.connections = Columns(block, [block.lines[row] for row in self.rows])
        self.owner = np.array([numbers[row][0] for row in self.rows], int)
        cells = connected_cells(package, deck.grid)
        if len(cells) != len(numbers):
            raise block.error("every connection needs a cell")
        self.cells = cells[self.rows]
        # The column that follows a connection's cell.
        self.after_cell = 2 + len(deck.grid.index_shape)
        own, at = flow_cells(deck), self.cells
        self.top, self.bottom, self.area = own.top[at], own.bottom[at], own.area[at]
        self.has_water_table, self._conducting = own.thins[at], own.conducting[at]
        self.horizontal_anisotropy = own.horizontal_anisotropy[at]
        self.is_newton = "NEWTON" in deck.flow.options
        for option in sorted(package.options.keys() - _HARMLESS - set(options)):
            self.lacks(f"the {option} option")
        self.lacks("connections to inactive cells", not own.active[at].all())

    def conducting(self, bottom: np.ndarray, top: np.ndarray) -> np.ndarray:
        """Return each connection's height, which THICKSTRT lessens only if it spans its cell."""
        spans = (bottom == self.bottom) & (top == self.top)
        return np.asarray((top - bottom) * np.where(spans, self._conducting, 1.0))

    def lacks(self, feature: str, is_used: object = True) -> None:
        """Record a feature that cannot be expressed, if the package uses it."""
        if is_used:
            self.gaps.append(f"{feature} in the {self.package.kind[:-1]} package")

    def over_steps(self, words: Iterable[str]) -> np.ndarray:
        """Return the values of numbers or time series, as [flow step, word]."""
        return np.reshape([self._series.values(w) for w in words], (-1, self.step_count)).T.copy()

    def settings(self, level: str, first: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return each setting of the period blocks, as [flow step, pool or outlet, number].

        `first` holds them as they stand before any block, as [pool or outlet, number] or in full.
        The statuses, and the setting that gives a constant `level`, go into `idle` and `held`.
        """
        start = {"STATUS": np.ones((self.count, 1)), **first}
        found = {
            key: np.array(np.broadcast_to(values, (self.step_count, *values.shape[-2:])))
            for key, values in start.items()
        }
        blocks = (b for b in self.package.named("PERIOD") if b.period < len(self.deck.periods))
        for block in blocks:
            steps = slice(self._series.steps(block.period).start, None)
            for line in block.lines:
                key = bare("".join(line[1:2]))
                if key in found:
                    place, width = block.integer(line, 0) - 1, found[key].shape[2]
                    if place >= found[key].shape[1] or len(line) < 2 + width:
                        raise block.error(f"'{' '.join(line)}' is not a whole setting", line)
                    found[key][steps, place] = self._stated(key, line[2 : 2 + width])[steps]
                elif key != "AUXILIARY":
                    self.lacks(f"the {key} setting")
        for key, values in found.items():
            self.lacks(f"a {key} with no value in some time steps", np.isnan(values).any())
        status = found.pop("STATUS")[..., 0]
        self.idle = status == _STATUSES["INACTIVE"]
        self.held = np.where(status == _STATUSES["CONSTANT"], found.pop(level)[..., 0], np.nan)
        self.lacks("a return to ACTIVE after a steady period as INACTIVE", self._wakes(status))
        return found

    def _stated(self, key: str, words: Line) -> np.ndarray:
        if key == "STATUS":
            return np.full((self.step_count, 1), _STATUSES.get(bare(words[0]), np.nan))
        if words[0] == "OFF":
            return np.full((self.step_count, 1), np.inf)
        return self.over_steps(words)

    def _wakes(self, status: np.ndarray) -> bool:
        """Tell whether a level must be carried over a steady step, which forgets its slopes."""
        periods, active = self.deck.periods, status == _STATUSES["ACTIVE"]
        steady = np.repeat([p.steady for p in periods], [len(p.steps) for p in periods])[:, None]
        forgotten = np.zeros(self.count, bool)
        for step in range(1, self.step_count):
            if (forgotten & active[step] & ~steady[step]).any():
                return True
            forgotten = self.idle[step] & (forgotten | steady[step] & active[:step].any(axis=0))
        return False

    def translated(self, in_step: Callable[[int], Pools], *tables: np.ndarray) -> Translated:
        """Gather the pools of each flow step, which change only where these tables do."""
        columns = (table.reshape(self.step_count, -1) for table in (self.idle, self.held, *tables))
        rows, periods = np.nan_to_num(np.hstack(list(columns)), nan=np.inf), []
        for steps in map(self._series.steps, range(len(self.deck.periods))):
            changes = (rows[steps] != rows[steps[0]]).any()
            later = tuple(map(in_step, steps[1:])) if changes else ()
            periods.append(replace(in_step(steps[0]), later=later))
        return Translated(periods, list(dict.fromkeys(self.gaps)))


class Columns:
    """Some lines of a block, which are read column by column."""

    def __init__(self, block: InputBlock, lines: list[list[str]]) -> None:
        self.block, self.lines = block, lines

    def words(self, column: int) -> np.ndarray:
        return np.array([bare("".join(line[column : column + 1])) for line in self.lines], str)

    def numbers(self, column: int) -> np.ndarray:
        return np.array([self.block.real(line, column) for line in self.lines])


class NumberedLines(Columns):
    """A block with one line for each of `count` things, which starts with the thing's number."""

    def __init__(self, block: InputBlock, count: int) -> None:
        lines = sorted(block.lines, key=lambda line: block.integer(line, 0))
        numbers = [block.integer(line, 0) for line in lines]
        if len(lines) != count or numbers != list(range(1, count + 1)):
            raise block.error(f"there must be one line for each number from 1 to {count}")
        super().__init__(block, lines)

    def place(self, block: InputBlock, line: Line, column: int = 0, least: int = 1) -> int:
        """Read the number of one of these things from another block, and count it from zero."""
        if (number := block.integer(line, column, least)) > len(self.lines):
            raise block.error(f"the {self.block.name} block has no number {number}", line)
        return number - 1
