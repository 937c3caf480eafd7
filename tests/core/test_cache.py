from netkit.core.cache import LruCache


def test_the_least_recently_stored_entry_makes_room():
    cache = LruCache(limit=2, lifetime=10)
    cache.put("a", 1, now=0)
    cache.put("b", 2, now=0)
    cache.put("a", 3, now=0)
    assert cache.put("c", 4, now=0) == 2
    assert cache.values() == [3, 4]


def test_entries_expire():
    cache = LruCache(limit=5, lifetime=10)
    cache.put("a", 1, now=0)
    cache.put("b", 2, now=5)
    assert cache.get("a", now=10) == 1
    assert cache.get("a", now=11) is None
    assert list(cache.remove_expired(now=11)) == [1]
    assert len(cache) == 1


def test_closed_entries_make_room_first():
    cache = LruCache(2, lifetime=10)
    cache.put("live", 1, 0)
    cache.put("closed", 2, 0)
    cache.mark_closed("closed")
    assert cache.put("new", 3, 0) == 2


def test_a_new_value_under_a_closed_key_is_live():
    cache = LruCache(2, lifetime=10)
    cache.put("old", 1, 0)
    cache.put("reused", 2, 0)
    cache.mark_closed("reused")
    cache.put("reused", 3, 0)
    assert cache.put("new", 4, 0) == 1
