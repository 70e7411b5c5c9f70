"""How namespaces share the operator's caps."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.key import BUFFER_PODS
from bufferop.planning.policy import Policy
from bufferop.planning.sizing.caps import Ask, Claim, allowance_of, used_by
from tests.support import records, specs


def shares(asks, **policy):
    """Each of `asks` is a namespace, a number of pods and the cores of one, the oldest first."""
    base = records.config(specs.fixed(1))
    claims = [
        Claim(
            replace(base, namespace=namespace, uid=str(age), created=records.at(age)),
            [Ask(used_by(BUFFER_PODS, {"cpu": cores}), pods)],
        )
        for age, (namespace, pods, cores) in enumerate(asks)
    ]
    budgets = [allowance_of(each, claims, Snapshot(), Policy(**policy)).share for each in claims]
    return [
        min(pods, budget.most(BUFFER_PODS, {"cpu": cores})[0])
        for budget, (_, pods, cores) in zip(budgets, asks, strict=True)
    ]


def test_a_namespace_gains_nothing_by_more_configs_and_its_oldest_comes_first():
    asks = [("a", 3, 1), ("a", 8, 1), ("a", 8, 1), ("b", 8, 1), ("c", 2, 1)]
    assert shares(asks, max_placeholders=12) == [3, 2, 0, 5, 2]


def test_what_is_too_little_for_one_namespace_goes_to_another():
    assert shares([("a", 9, 3), ("b", 9, 1)], max_requests=(("cpu", 5),)) == [1, 2]
    assert shares([("a", 1, 1), ("b", 1, 1)], max_placeholders=1) == [1, 0]


ASKS = st.lists(
    st.tuples(st.sampled_from("abcd"), st.integers(0, 3000), st.integers(1, 8)),
    min_size=1,
    max_size=8,
)


@given(ASKS, st.integers(0, 5000))
def test_a_cap_on_pods_is_shared_by_max_min_fairness(asks, cap):
    given_out = shares(asks, max_placeholders=cap)

    has, wants = dict.fromkeys("abcd", 0), dict.fromkeys("abcd", 0)
    for (namespace, pods, _), share in zip(asks, given_out, strict=True):
        has[namespace] += share
        wants[namespace] += pods
    assert sum(given_out) == min(cap, sum(wants.values()))
    assert all(has[each] >= max(has.values()) - 1 for each in has if has[each] < wants[each])


@given(ASKS, st.integers(0, 5000), st.integers(0, 20000))
def test_no_cap_is_passed_and_no_pod_that_would_fit_is_left_out(asks, pods, cores):
    given_out = shares(asks, max_placeholders=pods, max_requests=(("cpu", cores),))

    pods -= sum(given_out)
    cores -= sum(share * each for share, (*_, each) in zip(given_out, asks, strict=True))
    assert min(pods, cores) >= 0
    for share, (_, wanted, each) in zip(given_out, asks, strict=True):
        assert share == wanted or pods == 0 or cores < each
