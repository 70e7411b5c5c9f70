"""Dividing a cap among groups whose pods have bids."""

from hypothesis import given
from hypothesis import strategies as st

from bufferop.planning.sizing.shares import Claim, share_out

ONE = {"cpu": 1}


def test_the_highest_bids_are_served_first_and_pods_without_one_before_those():
    claims = [Claim(ONE, 9, 0, ((2, 64), (8, 1))), Claim(ONE, 6, 0, ((6, 8),))]
    assert share_out({"cpu": 10}, claims) == [4, 6]


def test_a_bid_that_is_a_little_higher_takes_no_pod_from_the_group_that_has_it():
    claims = [Claim(ONE, 4, 4, ((4, 7.9),)), Claim(ONE, 4, 0, ((4, 8.1),))]
    assert share_out({"cpu": 4}, claims) == [4, 0]


def test_a_limit_on_one_resource_cuts_no_group_that_does_not_request_it():
    claims = [Claim({"gpu": 1}, 4, 0, ((4, 64),)), Claim(ONE, 4, 0, ((4, 1),))]
    assert share_out({"gpu": 1}, claims) == [1, 4]


SIZES = st.integers(0, 30)
BIDS = st.lists(st.tuples(SIZES, st.floats(0, 1e9)), max_size=4).map(tuple)
CLAIMS = st.builds(Claim, st.fixed_dictionaries({"cpu": st.integers(1, 8)}), SIZES, SIZES, BIDS)


@given(st.integers(0, 300), st.lists(CLAIMS, min_size=1, max_size=5))
def test_the_cap_is_kept_and_no_wanted_pod_that_would_fit_is_left_out(cap, claims):
    pairs = list(zip(share_out({"cpu": cap}, claims), claims, strict=True))
    left = cap - sum(share * each.each["cpu"] for share, each in pairs)
    assert left >= 0
    assert all(share >= each.wanted or left < each.each["cpu"] for share, each in pairs)
    assert all(share <= max(each.wanted, each.held) for share, each in pairs)
