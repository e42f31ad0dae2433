import numpy as np

from pose_core.inference import region as R
from pose_core.inference.edges import Edge
from pose_core.inference.region import Empty, Region

TOL = 1e-4
FIRST = 128
STALL = 0.1
LOG = False


def search_blocks(problem, meter):
    tree = problem.tree
    pose = tree.best_pose
    upper = problem.energy(pose) - tree.offset
    if upper - TOL <= tree.minimum:
        return pose, tree.minimum
    marginals = tree.min_marginals(upper)
    alive = [np.flatnonzero(m < upper - TOL) for m in marginals]
    level = min(
        [np.partition(m[a], FIRST)[FIRST] for m, a in zip(marginals, alive) if len(a) > FIRST],
        default=upper,
    )
    lower = tree.minimum
    for level in (level, np.inf):
        level = min(level, upper - TOL)
        alive_now = [a[m[a] < level] for m, a in zip(marginals, alive)]
        if not all(map(len, alive_now)):
            continue
        region = start(problem, alive_now, meter)
        low, up, found = descend(region, tree.root, upper - TOL)
        if found:
            upper, pose = up, np.array([found[p] for p in range(len(pose))])
        lower = max(lower, min(low, level))
        if level >= upper - TOL:
            break
    return pose, lower


def start(problem, alive, meter):
    tree = problem.tree
    beliefs = {p: np.zeros(len(a)) for p, a in enumerate(alive)}
    beliefs[tree.root] += tree.inside[tree.root][alive[tree.root]]
    edges = []
    for part, link in tree.links.items():
        parent = tree.parents[part]
        shares = -tree.inside[part][alive[part]], tree.messages[part][alive[parent]]
        edges.append(Edge((part, parent), [s.astype(float) for s in shares], link))
    pairs = {}
    for term in problem.loops:
        i, j = sorted(term.parts)
        pairs.setdefault((j, i) if tree.parents[j] == i else (i, j), []).append(term)
    for parts, terms in pairs.items():
        edges.append(Edge(parts, [np.zeros(len(alive[p])) for p in parts], None, tuple(terms)))
    return Region(dict(enumerate(alive)), beliefs, edges, meter)


def descend(region, root, cutoff, depth=0):
    meter = region.meter
    meter.nodes += 1
    upper, pose = np.inf, None
    bound, tours = region.bound, 0
    try:
        while not meter.exhausted:
            region.tabulate(cutoff)
            order, tree = region.plan(root)
            region.tour(root, tree, cutoff, tours % 2, R.GAMMA)
            tours += 1
            energy, found = region.decode(order)
            if energy < cutoff:
                upper, pose, cutoff = energy, found, energy - TOL
            gain, bound = region.bound - bound, region.bound
            if LOG:
                print(" " * depth, f"{bound:.3f} {cutoff:.3f}", [len(s) for s in region.states.values()])
            if bound >= cutoff:
                return cutoff, upper, pose
            if tours > 1 and not gain > STALL * (cutoff - bound):
                break
    except Empty:
        return cutoff, upper, pose
    if meter.exhausted:
        return bound, upper, pose
    part = next(p for p in order if len(region.states[p]) > 1)
    states, belief = region.states[part], region.beliefs[part]
    half = split(region, part)
    lower = np.inf
    for side in half, ~half:
        child = region.copy()
        child.keep(part, np.flatnonzero(side))
        low, up, found = descend(child, root, cutoff, depth + 1)
        lower = min(lower, low)
        if found:
            upper, pose, cutoff = up, found, up - TOL
    return lower, upper, pose


def split(region, part):
    n = len(region.states[part])
    half = np.arange(n) < n // 2
    return half if half[region.beliefs[part].argmin()] else ~half
