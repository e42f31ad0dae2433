import numpy as np
import pytest
import pytoulbar2

from pose_core.errors import InputError
from pose_core.inference import best_states, restrict, solve, surviving_states, write_cfn


def toulbar2_states(path):
    network = pytoulbar2.CFN(resolution=6)
    network.Read(str(path))
    values, energy, _ = network.Solve()
    return values, energy


@pytest.mark.parametrize("seed", range(6))
def test_toulbar2_finds_the_optimum_among_the_survivors(grid_case, seed, tmp_path):
    case = grid_case(seed)
    states = surviving_states(case.problem, case.energies.min() + seed**2)
    write_cfn(case.problem, states, tmp_path / "pose.cfn")
    values, energy = toulbar2_states(tmp_path / "pose.cfn")
    pose = tuple(kept[value] for kept, value in zip(states, values, strict=True))
    assert (energy, case.energies[pose]) == pytest.approx([case.energies.min()] * 2, abs=1e-4)


def test_a_body_cut_down_equals_toulbar2(body, tmp_path):
    problem = body(contrast=1.5, weight=8)
    states = best_states(problem, 120)
    write_cfn(problem, states, tmp_path / "pose.cfn")
    solution = solve(restrict(problem, states))
    pose = [kept[k] for kept, k in zip(states, solution.states, strict=True)]
    assert solution.certified
    assert solution.energy == pytest.approx(toulbar2_states(tmp_path / "pose.cfn")[1], abs=1e-4)
    assert solution.energy == pytest.approx(problem.energy(pose))


def test_too_many_states_are_refused(body):
    problem = body(contrast=1, weight=1)
    with pytest.raises(InputError, match="best_states"):
        restrict(problem, surviving_states(problem, np.inf))
