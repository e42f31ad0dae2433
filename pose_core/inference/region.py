"""A region of poses, with its energy rewritten so that a bound can be read off it."""

from dataclasses import dataclass

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.inference.budget import Meter
from pose_core.inference.edges import Edge

TABLE = 2**16
GAMMA = 0.5


class Empty(Exception):
    pass


@dataclass
class Region:
    states: dict[int, Ints]
    beliefs: dict[int, Floats]
    edges: list[Edge]
    meter: Meter

    def copy(self):
        return Region(dict(self.states), dict(self.beliefs), [e.copy() for e in self.edges], self.meter)

    @property
    def bound(self):
        return sum(b.min() for b in self.beliefs.values())

    def around(self, part):
        return [(e, e.parts.index(part)) for e in self.edges if part in e.parts]

    def keep(self, part, kept):
        self.states[part], self.beliefs[part] = self.states[part][kept], self.beliefs[part][kept]
        for edge, side in self.around(part):
            edge.keep(side, kept)

    def pull(self, edge, side, cutoff):
        part, other = edge.parts[side], edge.parts[1 - side]
        old = edge.shares[side]
        caps = old + (cutoff + 0.01 - self.beliefs[part])
        edge.shares[side] = edge.message(side, self.states[other], self.states[part], caps, self.meter)
        b = self.beliefs[part] = self.beliefs[part] + (edge.shares[side] - old)
        kept = np.flatnonzero(b < cutoff)
        if not len(kept):
            raise Empty
        if len(kept) < 0.9 * len(b) or cutoff == np.inf:
            self.keep(part, kept)

    def push(self, edge, side, amount):
        part = edge.parts[side]
        edge.shares[side] = edge.shares[side] - amount
        self.beliefs[part] = self.beliefs[part] - amount

    def plan(self, root):
        order, tree = [root], {}
        while True:
            out = [(e, s) for p in order for e, s in self.around(p) if e.parts[1 - s] not in order]
            if not out:
                return order, tree
            e, s = min(out, key=lambda es: es[0].link is None)
            order.append(e.parts[1 - s])
            tree[order[-1]] = e, s

    def tour(self, root, tree, cutoff, backward, gamma):
        used = {id(e) for e, _ in tree.values()}
        seen = set()

        def visit(part):
            chords = [(e, s) for e, s in self.around(part) if id(e) not in used]
            for e, s in chords:
                self.pull(e, s, cutoff)
            b = self.beliefs[part]
            for e, s in chords:
                self.push(e, s, (b - b.min()) * (gamma / len(chords)))
            branches = [(e, s) for e, s in tree.values() if e.parts[s] == part]
            for e, s in branches[:: -1 if backward else 1]:
                child = e.parts[1 - s]
                self.push(e, s, self.beliefs[part])
                self.pull(e, 1 - s, cutoff)
                visit(child)
                self.push(e, 1 - s, self.beliefs[child])
                self.pull(e, s, cutoff)

        visit(root)

    def decode(self, order):
        picks, energy = {}, 0.0
        for part in order:
            score = self.beliefs[part]
            for e, s in self.around(part):
                other = e.parts[1 - s]
                if other in picks:
                    k = picks[other]
                    if e.table is not None:
                        row = e.table[k] if s else e.table[:, k]
                    else:
                        row = e.floor(s, self.states[other][k : k + 1], self.states[part], self.meter)[0]
                    score = score + (row - e.shares[s] - e.shares[1 - s][k])
            picks[part] = score.argmin()
            energy += score[picks[part]]
        pose = {p: self.states[p][k : k + 1] for p, k in picks.items()}
        for e in self.edges:
            if e.table is None and e.is_bounded:
                pair = pose[e.parts[0]], pose[e.parts[1]]
                energy += e.cost(1, *pair, self.meter)[0] - e.floor(1, *pair, self.meter)[0, 0]
        return energy, {p: int(s[0]) for p, s in pose.items()}

    def tabulate(self, cutoff):
        for e in list(self.edges):
            i, j = e.parts
            if e.table is not None or len(self.states[i]) * len(self.states[j]) > TABLE:
                continue
            twins = [t for t in self.edges if t.parts == e.parts and t is not e]
            if twins and e.link is None:
                continue
            for t in twins:
                e.terms, e.shares = t.terms, [a + b for a, b in zip(e.shares, t.shares)]
                self.edges = [x for x in self.edges if x is not t]
            e.table = e.floor(1, self.states[i], self.states[j], self.meter)
            if e.is_bounded:
                a, b = (self.beliefs[p] - self.beliefs[p].min() - s for p, s in zip(e.parts, e.shares))
                r, c = np.nonzero(e.table + a[:, None] + b < cutoff - self.bound + 0.01)
                e.table[:] = np.inf
                e.table[r, c] = e.cost(1, self.states[i][r], self.states[j][c], self.meter)
