import pytest

from markovcore._core.cached import Cached


def test_none_is_kept_like_any_result():
    cached, calls = Cached(), []
    assert [cached._derived(calls.append) for _ in range(2)] == [None, None]
    assert calls == [cached]


def test_an_error_in_building_shows_no_missing_key():
    with pytest.raises(ZeroDivisionError) as caught:
        Cached()._derived(lambda _: 1 / 0)
    assert caught.value.__context__ is None
