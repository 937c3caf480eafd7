from netkit.core.cache import LruCache


def test_the_least_recently_stored_entry_makes_room():
    recent = LruCache(limit=2, lifetime=10)
    recent.put("a", 1, now=0)
    recent.put("b", 2, now=0)
    recent.put("a", 3, now=0)
    assert recent.put("c", 4, now=0) == 2
    assert recent.values() == [3, 4]


def test_entries_expire():
    recent = LruCache(limit=5, lifetime=10)
    recent.put("a", 1, now=0)
    recent.put("b", 2, now=5)
    assert (recent.get("a", now=10), recent.get("a", now=11)) == (1, None)
    assert list(recent.remove_expired(now=11)) == [1]
    assert len(recent) == 1


def test_closed_entries_make_room_first():
    recent = LruCache(2, lifetime=10)
    recent.put("live", 1, 0)
    recent.put("closed", 2, 0)
    recent.mark_closed("closed")
    assert recent.put("new", 3, 0) == 2


def test_a_new_value_under_a_closed_key_is_live():
    recent = LruCache(2, lifetime=10)
    recent.put("old", 1, 0)
    recent.put("reused", 2, 0)
    recent.mark_closed("reused")
    recent.put("reused", 3, 0)
    assert recent.put("new", 4, 0) == 1
